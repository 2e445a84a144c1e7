#include "kernels/sources.h"

const char gm_source_prelude_cuda[] = {
#embed "cuda/prelude.cu" suffix(, 0)
};

const char gm_source_prelude_opencl[] = {
#embed "prelude_opencl.cl" suffix(, 0)
};

const char gm_source_prelude_cpu[] = {
#embed "prelude_cpu.cl" suffix(, 0)
};

const char gm_source_custom[] = {
#embed "custom.cl" suffix(, 0)
};

const char gm_source_custom_loop[] = {
#embed "custom_loop.cl" suffix(, 0)
};

const char gm_source_types[] = {
#embed "types.cl" suffix(, 0)
};

const char gm_source_params[] = {
#embed "params.h" suffix(, 0)
};

const char gm_source_math_integer[] = {
#embed "math_integer.cl" suffix(, 0)
};

const char gm_source_math_real[] = {
#embed "math_real.cl" suffix(, 0)
};

const char gm_source_math_complex[] = {
#embed "math_complex.cl" suffix(, 0)
};

const char gm_source_access[] = {
#embed "access.cl" suffix(, 0)
};

const char gm_source_map[] = {
#embed "map.cl" suffix(, 0)
};

const char gm_source_reduce[] = {
#embed "reduce.cl" suffix(, 0)
};

const char gm_source_scan[] = {
#embed "scan.cl" suffix(, 0)
};

const char gm_source_sort[] = {
#embed "sort.cl" suffix(, 0)
};

const char gm_source_sort_radix[] = {
#embed "sort_radix.cl" suffix(, 0)
};

const char gm_source_small_linalg[] = {
#embed "small_linalg.cl" suffix(, 0)
};

const char gm_source_random[] = {
#embed "random.h" suffix(, 0)
};

const char gm_source_product[] = {
#embed "product.cl" suffix(, 0)
};

const char gm_source_product_direct[] = {
#embed "product_direct.cl" suffix(, 0)
};

const char gm_source_product_store[] = {
#embed "product_store.cl" suffix(, 0)
};

const char gm_source_product_tile[] = {
#embed "product_tile.cl" suffix(, 0)
};

const char gm_source_product_tiled[] = {
#embed "product_tiled.cl" suffix(, 0)
};

const char gm_source_product_tensor[] = {
#embed "cuda/product_tensor.cu" suffix(, 0)
};

const char gm_source_mirror[] = {
#embed "mirror.cl" suffix(, 0)
};

const char gm_source_planes_params[] = {
#embed "cuda/planes_params.h" suffix(, 0)
};

const char gm_source_planes[] = {
#embed "cuda/planes.cu" suffix(, 0)
};

const char gm_source_planes_split[] = {
#embed "cuda/planes_split.cu" suffix(, 0)
};

const char gm_source_planes_gemm[] = {
#embed "cuda/planes_gemm.cu" suffix(, 0)
};

const char gm_source_planes_repair[] = {
#embed "cuda/planes_repair.cu" suffix(, 0)
};
