/* Large blocks of host memory. */
#include "base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/integers.h"
#include "base/workers.h"

enum { PAGE_BYTES = 4096, HUGE_PAGE_BYTES = 2 << 20 };

void gm_pages_advise(void *block, int64_t nbytes)
{
    size_t skipped = -(uintptr_t)block % PAGE_BYTES;
    if (nbytes >= 2 * (int64_t)HUGE_PAGE_BYTES)
        madvise((char *)block + skipped, (size_t)nbytes - skipped, MADV_HUGEPAGE);
}

bool gm_pages_offer(void *block, int64_t nbytes)
{
    size_t skipped = -(uintptr_t)block % HUGE_PAGE_BYTES;
    return !madvise((char *)block + skipped, ((size_t)nbytes - skipped) & -(size_t)HUGE_PAGE_BYTES,
                    MADV_FREE);
}

typedef struct {
    volatile char *pages;
    int64_t nbytes;
} region;

static void touch(void *job, int64_t piece)
{
    const region *all = job;
    int64_t end = gm_min((piece + 1) * HUGE_PAGE_BYTES, all->nbytes);
    for (int64_t at = piece * HUGE_PAGE_BYTES; at < end; at += PAGE_BYTES)
        all->pages[at] = 0;
}

void *gm_pages_alloc(int64_t nbytes)
{
    void *pages =
        mmap(nullptr, (size_t)nbytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return nullptr;
    gm_pages_advise(pages, nbytes);
    gm_workers_run(touch, &(region){pages, nbytes}, gm_ceil_div(nbytes, HUGE_PAGE_BYTES));
    return pages;
}

void gm_pages_release(void *pages, int64_t nbytes)
{
    munmap(pages, (size_t)nbytes);
}

void gm_host_memory(int64_t *free_bytes, int64_t *total_bytes)
{
    *free_bytes = sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
    *total_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}
