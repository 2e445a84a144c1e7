/* Compiled kernels on disk.
 *
 * A kernel's file is named by its identity's hash modulo a fixed number of slots, which bounds the
 * cache with no eviction pass and no lock. Each identity has two slots, so that two kernels of one
 * program do not keep replacing each other. */
#include "jit/disk_cache.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/integers.h"

enum { SLOTS = 16384, MAX_BINARY_BYTES = 64 << 20 };

typedef struct {
    uint64_t identity_hash, identity_bytes, binary_hash, binary_bytes;
} header;

typedef struct {
    char text[PATH_MAX + 32];
} file_name;

static char directory[PATH_MAX];

void gm_disk_cache_set_directory(const char *path)
{
    snprintf(directory, sizeof directory, "%s", path);
}

static file_name slot_name(uint64_t hash, int choice)
{
    file_name name;
    snprintf(name.text, sizeof name.text, "%s/%04x", directory,
             (unsigned)(hash >> 32 * choice) % SLOTS);
    return name;
}

static bool read_slot(gm_text *binary, const char *path, uint64_t hash, size_t identity_bytes)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    header found;
    bool valid = fread(&found, sizeof found, 1, file) == 1 && found.identity_hash == hash &&
                 found.identity_bytes == identity_bytes && found.binary_bytes <= MAX_BINARY_BYTES &&
                 gm_text_extend(binary, found.binary_bytes) &&
                 fread(binary->data, found.binary_bytes, 1, file) == 1 &&
                 gm_hash(binary->data, binary->length) == found.binary_hash;
    fclose(file);
    if (!valid)
        gm_text_release(binary);
    return valid;
}

bool gm_disk_cache_read(gm_text *binary, const gm_text *identity)
{
    uint64_t hash = gm_hash(identity->data, identity->length);
    return directory[0] && (read_slot(binary, slot_name(hash, 0).text, hash, identity->length) ||
                            read_slot(binary, slot_name(hash, 1).text, hash, identity->length));
}

/* A free slot, or else the one written longer ago. */
static int choose_slot(uint64_t hash)
{
    struct stat first, second;
    if (stat(slot_name(hash, 0).text, &first))
        return 0;
    return stat(slot_name(hash, 1).text, &second) || second.st_mtime < first.st_mtime;
}

void gm_disk_cache_write(const gm_text *identity, const gm_text *binary)
{
    file_name scratch;
    snprintf(scratch.text, sizeof scratch.text, "%s/new-XXXXXX", directory);
    int descriptor = directory[0] ? mkstemp(scratch.text) : -1;
    if (descriptor < 0)
        return;
    header made = {gm_hash(identity->data, identity->length), identity->length,
                   gm_hash(binary->data, binary->length), binary->length};
    bool written = write(descriptor, &made, sizeof made) == sizeof made &&
                   write(descriptor, binary->data, binary->length) == (ssize_t)binary->length;
    file_name slot = slot_name(made.identity_hash, choose_slot(made.identity_hash));
    if (close(descriptor) || !written || rename(scratch.text, slot.text))
        unlink(scratch.text);
}
