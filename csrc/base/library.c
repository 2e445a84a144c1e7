/* Loading shared libraries. */
#include "base/library.h"

#include <dlfcn.h>
#include <stddef.h>

gm_status gm_library_load(void *table, const char *path, const char *const *names)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return gm_fail(GM_ERR_RUNTIME, "%s", dlerror());

    void **entries = (void **)table;
    for (int i = 0; names[i]; i++) {
        if (!(entries[i] = dlsym(library, names[i]))) {
            entries[0] = nullptr;
            return gm_fail(GM_ERR_RUNTIME, "%s is too old: it lacks %s", path, names[i]);
        }
    }
    return GM_OK;
}
