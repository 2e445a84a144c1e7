/* The worker threads. They never touch Python or a driver, so exit need not wait for them. */
#include "base/workers.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/host.h"
#include "base/integers.h"

/* Sixteen threads of memcpy outrun a PCIe 5 link. */
enum { MAX_THREADS = 16 };

/* A transfer is a burst of jobs a few hundred microseconds apart, and waking a sleeping thread
 * costs a good part of that. */
static const double spin_seconds = 500e-6;

static struct crew {
    atomic_flag taken; /* one job at a time; a second caller works alone */
    int started;       /* threads created, the caller's included; 0 before the first job */
    gm_task task;
    void *job;
    int64_t pieces;
    _Atomic int64_t unclaimed, unfinished;
    pthread_mutex_t mutex;
    pthread_cond_t posted;
} crew = {.mutex = PTHREAD_MUTEX_INITIALIZER, .posted = PTHREAD_COND_INITIALIZER};

/* A claimed piece keeps the job alive, so its description is read only after the claim. */
static bool run_one_piece(void)
{
    int64_t left = atomic_load(&crew.unclaimed);
    do {
        if (!left)
            return false;
    } while (!atomic_compare_exchange_weak(&crew.unclaimed, &left, left - 1));
    crew.task(crew.job, crew.pieces - left);
    atomic_fetch_sub(&crew.unfinished, 1);
    return true;
}

static void *serve(void *unused)
{
    for (;;) {
        for (double idle_since = gm_now(); gm_now() - idle_since < spin_seconds;) {
            if (run_one_piece())
                idle_since = gm_now();
            else
                sched_yield();
        }
        pthread_mutex_lock(&crew.mutex);
        if (!atomic_load(&crew.unclaimed))
            pthread_cond_wait(&crew.posted, &crew.mutex);
        pthread_mutex_unlock(&crew.mutex);
    }
    return unused;
}

static void forget_threads(void)
{
    crew = (struct crew){.mutex = PTHREAD_MUTEX_INITIALIZER, .posted = PTHREAD_COND_INITIALIZER};
}

static void start_threads(void)
{
    pthread_atfork(NULL, NULL, forget_threads);
    cpu_set_t cores;
    int wanted = sched_getaffinity(0, sizeof cores, &cores) ? MAX_THREADS : CPU_COUNT(&cores);

    sigset_t all, before; /* signals belong to the program's own threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    for (crew.started = 1; crew.started < gm_min(wanted, MAX_THREADS); crew.started++) {
        if (pthread_create(&thread, NULL, serve, NULL))
            break;
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void gm_workers_run(gm_task task, void *job, int64_t pieces)
{
    if (pieces < 2 || atomic_flag_test_and_set(&crew.taken)) {
        for (int64_t piece = 0; piece < pieces; piece++)
            task(job, piece);
        return;
    }
    if (!crew.started)
        start_threads();
    crew.task = task;
    crew.job = job;
    crew.pieces = pieces;
    atomic_store(&crew.unfinished, pieces);
    pthread_mutex_lock(&crew.mutex);
    atomic_store(&crew.unclaimed, pieces);
    pthread_cond_broadcast(&crew.posted);
    pthread_mutex_unlock(&crew.mutex);

    while (atomic_load(&crew.unfinished))
        if (!run_one_piece())
            sched_yield();
    atomic_flag_clear(&crew.taken);
}
