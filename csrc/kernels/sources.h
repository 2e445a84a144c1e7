/* The kernel source files, as strings in the extension. */
#pragma once

#include <stdint.h>

extern const char gm_source_prelude_cuda[], gm_source_prelude_opencl[], gm_source_prelude_cpu[],
    gm_source_custom[], gm_source_custom_loop[], gm_source_types[], gm_source_params[],
    gm_source_math_integer[], gm_source_math_real[], gm_source_math_complex[], gm_source_access[],
    gm_source_map[], gm_source_reduce[], gm_source_scan[], gm_source_sort[], gm_source_sort_radix[],
    gm_source_small_linalg[], gm_source_random[], gm_source_product[], gm_source_product_direct[],
    gm_source_product_store[], gm_source_product_tile[], gm_source_product_tiled[],
    gm_source_product_tensor[], gm_source_mirror[], gm_source_planes_params[], gm_source_planes[],
    gm_source_planes_split[], gm_source_planes_gemm[], gm_source_planes_repair[];

/* The dialect's names for integers, so that the host can include the kernels' parameter structs. */
typedef int32_t i32;
typedef uint32_t u32;
typedef int64_t i64;
