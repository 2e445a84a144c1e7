/* The kernel dialect, in OpenCL's terms. */

#pragma OPENCL FP_CONTRACT OFF

#define KERNEL(threads) kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define CROWDED_KERNEL(threads, groups) KERNEL(threads)
#define INLINE static inline __attribute__((always_inline))
#define CALLED static __attribute__((noinline))
#define GLOBAL global
#define LOCAL local
#define SHARED local

typedef char i8;
typedef long i64;
typedef ulong u64;

#define begin_kernel()
#define thread_id() ((int)get_local_id(0))
#define group_id() ((uint)get_group_id(0))
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE)
#define memory_barrier() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define warp_barrier group_barrier

INLINE float f16_to_f32(ushort bits)
{
    return vload_half(0, (const half *)&bits);
}

INLINE ushort f32_to_f16(float value)
{
    ushort bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return bits;
}

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define HAS_FLOAT64 1

INLINE ushort f64_to_f16(double value)
{
    ushort bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return bits;
}
#endif
