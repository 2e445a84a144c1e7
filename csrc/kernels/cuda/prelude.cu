/* The kernel dialect, in CUDA's terms. */

#define KERNEL(threads) extern "C" __global__ __launch_bounds__(threads) void
/* Also limits its registers, so that this many groups fit on one processor. */
#define CROWDED_KERNEL(threads, groups) \
    extern "C" __global__ __launch_bounds__(threads, groups) void
#define INLINE static __device__ __forceinline__
#define CALLED static __device__ __noinline__ /* for what is too long to repeat in each lane */
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define HAS_FLOAT64 1

typedef signed char i8;
typedef long long i64;
typedef unsigned long long u64;

/* Each kernel's first statement. From Hopper on, a kernel is started while the one before it is
 * still finishing, which hides much of a launch's cost, and waits here for that one's results. */
#if __CUDA_ARCH__ >= 900
#define begin_kernel() \
    asm volatile("griddepcontrol.wait;\ngriddepcontrol.launch_dependents;" ::: "memory")
#else
#define begin_kernel()
#endif

#define thread_id() ((int)threadIdx.x)
#define group_id() blockIdx.x
#define group_barrier() __syncthreads()
/* A group_barrier that also orders the group's accesses to global memory. */
#define memory_barrier group_barrier
/* It may wait for the whole group, so every thread of that must call it. */
#define warp_barrier() __syncwarp()
#define mul_hi __umulhi
#define atomic_add atomicAdd
#define atomic_max atomicMax
#define popcount __popcll
#define as_float __uint_as_float
#define as_uint __float_as_uint

/* A bit for each thread of the warp whose value agrees with this one's in one bit. In C, the
 * compiler would test that bit twice. */
#define HAS_WARP_VOTES 1
INLINE unsigned warp_agrees(unsigned value, unsigned bit)
{
    unsigned votes;
    asm volatile("{.reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1;"
                 "@!p not.b32 %0, %0;}"
                 : "=r"(votes)
                 : "r"(value & bit));
    return votes;
}

INLINE float f16_to_f32(unsigned short bits)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

INLINE unsigned short f32_to_f16(float value)
{
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

INLINE unsigned short f64_to_f16(double value)
{
    unsigned short bits;
    asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(value));
    return bits;
}

/* CUDA's own overflows at the largest double, however small the other side. */
template <typename T> INLINE T careful_hypot(T a, T b)
{
    const T longer = fmax(fabs(a), fabs(b)), shorter = fabs(a) < fabs(b) ? a : b;
    return sizeof(T) == 8 && a == a && fabs(shorter) < longer * (T)0x1p-27f ? longer : hypot(a, b);
}
#define hypot careful_hypot

#define INFINITY as_float(0x7f800000u)
#define NAN as_float(0x7fc00000u)
