/* The kernel source files, as strings in the extension. */
#pragma once

#include <stdint.h>

#define GM_SOURCES(X)                           \
    X(prelude_cuda, "cuda/prelude.cu")          \
    X(prelude_opencl, "prelude_opencl.cl")      \
    X(prelude_cpu, "prelude_cpu.cl")            \
    X(custom, "custom.cl")                      \
    X(custom_loop, "custom_loop.cl")            \
    X(types, "types.cl")                        \
    X(params, "params.h")                       \
    X(math_integer, "math_integer.cl")          \
    X(math_real, "math_real.cl")                \
    X(math_complex, "math_complex.cl")          \
    X(access, "access.cl")                      \
    X(map, "map.cl")                            \
    X(reduce, "reduce.cl")                      \
    X(scan, "scan.cl")                          \
    X(sort, "sort.cl")                          \
    X(sort_radix, "sort_radix.cl")              \
    X(small_linalg, "small_linalg.cl")          \
    X(random, "random.h")                       \
    X(product, "product.cl")                    \
    X(product_direct, "product_direct.cl")      \
    X(product_store, "product_store.cl")        \
    X(product_tile, "product_tile.cl")          \
    X(product_tiled, "product_tiled.cl")        \
    X(product_tensor, "cuda/product_tensor.cu") \
    X(mirror, "mirror.cl")                      \
    X(planes_params, "cuda/planes_params.h")    \
    X(planes, "cuda/planes.cu")                 \
    X(planes_split, "cuda/planes_split.cu")     \
    X(planes_gemm, "cuda/planes_gemm.cu")       \
    X(planes_repair, "cuda/planes_repair.cu")

#define GM_DECLARE_SOURCE(name, path) extern const char gm_source_##name[];
GM_SOURCES(GM_DECLARE_SOURCE)

/* The dialect's names for integers, so that the host can include the kernels' parameter structs. */
typedef int32_t i32;
typedef uint32_t u32;
typedef int64_t i64;
