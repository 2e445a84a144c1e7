/* Picks the path whose estimate is lowest. The choice depends on the layouts, types and device
 * alone, so a program gives the same bits on every run. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ops/matmul/product.h"

static const gm_path *const paths[] = {&gm_path_vector, &gm_path_direct, &gm_path_tiled,
                                       &gm_path_tensor, &gm_path_vendor, &gm_path_planes};

typedef struct {
    const gm_path *path;
    gm_choice choice;
} decision;

/* GPUMAT_MATMUL names a path, perhaps with the number of a tile shape, as in "tiled3". That path
 * then runs every product that it can. */
static gm_status forced(decision *out, const gm_product *product, const gm_device *device,
                        const char *setting)
{
    for (int i = 0; i < GM_COUNT(paths); i++) {
        size_t length = strlen(paths[i]->name);
        if (strncmp(setting, paths[i]->name, length) != 0)
            continue;
        out->choice.shape = setting[length] ? (int)strtol(setting + length, nullptr, 10) : -1;
        out->path = paths[i];
        return isfinite(paths[i]->estimate(&out->choice, product, device)) ? GM_OK : GM_DECLINED;
    }
    return gm_fail(GM_ERR_VALUE,
                   "GPUMAT_MATMUL is '%.100s': expected vector, direct, tiled, tensor, vendor "
                   "or planes",
                   setting);
}

static gm_status decide(decision *out, const gm_product *product, const gm_device *device)
{
    const char *setting = getenv("GPUMAT_MATMUL");
    gm_status status = setting && *setting ? forced(out, product, device, setting) : GM_DECLINED;
    if (status != GM_DECLINED)
        return status;

    /* Asking for native precision is asking for the vendor's library, where there is one. */
    *out = (decision){&gm_path_vendor, {.shape = -1}};
    double best = gm_path_vendor.estimate(&out->choice, product, device);
    if (product->precision == GM_PRECISION_NATIVE && isfinite(best))
        return GM_OK;
    for (int i = 0; i < GM_COUNT(paths); i++) {
        gm_choice choice = {.shape = -1};
        double seconds =
            paths[i] == &gm_path_vendor ? INFINITY : paths[i]->estimate(&choice, product, device);
        if (seconds < best) {
            best = seconds;
            *out = (decision){paths[i], choice};
        }
    }
    return GM_OK;
}

gm_status gm_product_run(const gm_product *product)
{
    decision chosen;
    GM_TRY(decide(&chosen, product, gm_array_context(&product->c)->device));
    GM_TRY(chosen.path->run(product, &chosen.choice));
    if (!product->is_symmetric || gm_product_extents(product).n == 1 ||
        (chosen.path->is_symmetric_by_itself && !gm_is_complex(product->c.dtype)))
        return GM_OK;
    return gm_product_mirror(product);
}
