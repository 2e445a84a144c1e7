/* Products on kernels/product_direct.cl. */
#include <math.h>

#include "ops/matmul/product.h"

/* One running sum for each entry stays accurate only while it is short. */
enum { DEEPEST = 32 };

static double estimate(gm_choice *choice, const gm_product *product, const gm_device *device)
{
    int64_t k = gm_product_extents(product).k, entries = gm_array_size(&product->c);
    if (k > DEEPEST || entries > INT32_MAX - GM_GROUP_THREADS)
        return INFINITY;
    /* Fitted, like the tiled kernel's weights. Neighbouring threads read neighbouring columns of
     * b, which costs a cache line each if b is in column order. */
    const int64_t *strides = product->b.layout.strides;
    int64_t apart = gm_min(gm_abs(strides[GM_COLUMN_AXIS]), GM_CACHE_LINE_BYTES);
    double lines =
        (double)(gm_min(gm_product_extents(product).n, 32) * apart) / GM_CACHE_LINE_BYTES;
    double busy = (double)entries * (95 + (double)k * (9 + 0.9 * lines)) /
                  (GM_INSTRUCTIONS_PER_SECOND * device->processors);
    double memory = gm_product_memory_seconds(product, device);
    return gm_launch_seconds(1, sqrt(busy * busy + memory * memory));
}

static void write_source(gm_text *source, const void *dtype)
{
    gm_product_write_arithmetic(source, *(const gm_dtype *)dtype);
    gm_text_append(source, gm_source_product_direct);
}

static gm_status run(const gm_product *product, const void *choice)
{
    static const gm_recipe recipe = {.name = "gm_product_direct", .write = write_source};
    gm_gemm gemm = gm_product_gemm(product);
    gm_product_params params = gm_product_params_of(&gemm, 16);
    params.columns = gm_divider_of(gemm.n);
    params.rows = gm_divider_of(gemm.m);
    params.count = gemm.batch * gemm.m * gemm.n;
    void *handles[] = {gemm.a.start.handle, gemm.b.start.handle, gemm.c.start.handle};
    return gm_kernels_run(&gm_array_context(&product->c)->kernels,
                          &(gm_variant){&recipe, &gemm.dtype, sizeof gemm.dtype},
                          &(gm_launch){gm_ceil_div(params.count, GM_GROUP_THREADS),
                                       GM_GROUP_THREADS, 3, handles, &params, sizeof params});
}

const gm_path gm_path_direct = {"direct", estimate, run, true};
