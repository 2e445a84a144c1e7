/* What gpumat/_translate.py turns a user's C into. It hides where CUDA C++, OpenCL C and plain C
 * differ, so that one text means the same on each. Names start with gmk_ or GMK_. */

typedef i8 int8_t;
typedef i16 int16_t;
typedef i32 int32_t;
typedef long int64_t;
typedef u8 uint8_t;
typedef u16 uint16_t;
typedef u32 uint32_t;
typedef unsigned long uint64_t;
typedef c64 complex64_t;
#if HAS_FLOAT64
typedef c128 complex128_t;
typedef double gmk_widest;
#else
typedef float gmk_widest;
#endif

/* A struct, so that arithmetic on the bits does not compile. */
typedef struct {
    u16 bits;
} float16_t;

#if defined(__CUDACC__) || defined(__OPENCL_VERSION__) || defined(__FLT16_MAX__)
INLINE float to_float(float16_t item)
{
    return f16_to_f32(item.bits);
}

INLINE float16_t to_float16(float value)
{
    const float16_t item = {f32_to_f16(value)};
    return item;
}
#endif

#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
#ifndef FLT_MAX
#define FLT_MAX 0x1.fffffep127f
#define DBL_MAX 0x1.fffffffffffffp1023
#endif
#ifndef INT_MAX
#define INT_MAX 0x7fffffff
#define INT_MIN (-INT_MAX - 1)
#endif

/* Math runs in float if the arguments add up to one, and otherwise in double. */
#ifdef __CUDACC__

#define GMK_CONSTANT const
#define GMK_TYPE_OF decltype
float gmk_real(float);
template <typename T> double gmk_real(T);
#define GMK_MATH1(name, x) name((decltype(gmk_real(x)))(x))
#define GMK_MATH2(name, x, y) \
    name((decltype(gmk_real((x) + (y))))(x), (decltype(gmk_real((x) + (y))))(y))

template <typename A, typename B> INLINE auto gmk_min(A a, B b)
{
    return b < a ? b + 0 : a + 0;
}

template <typename A, typename B> INLINE auto gmk_max(A a, B b)
{
    return b > a ? b + 0 : a + 0;
}

template <typename T, typename V> INLINE T gmk_atomic_add(T *item, V value)
{
    if constexpr (sizeof(T) == 8 && (T)0.5 == 0)
        return atomicAdd((u64 *)item, (u64)(T)value);
    else
        return atomicAdd(item, (T)value);
}

#else

#define GMK_TYPE_OF __typeof__
#define GMK_CHOOSE(a, comparison, b)                              \
    __extension__({                                               \
        const __typeof__((a) + 0) gmk_first = (a);                \
        const __typeof__((b) + 0) gmk_second = (b);               \
        gmk_second comparison gmk_first ? gmk_second : gmk_first; \
    })
#define gmk_min(a, b) GMK_CHOOSE(a, <, b)
#define gmk_max(a, b) GMK_CHOOSE(a, >, b)

#endif

#ifdef __OPENCL_VERSION__

#define GMK_CONSTANT constant
#define GMK_REAL(x) __typeof__(_Generic((x) + 0, float: 0.f, default: (gmk_widest)0))
#define GMK_MATH1(name, x) name((GMK_REAL(x))(x))
#define GMK_MATH2(name, x, y) name((GMK_REAL((x) + (y)))(x), (GMK_REAL((x) + (y)))(y))

#define GMK_ADD_INTEGERS(type, add)                                                         \
    INLINE __attribute__((overloadable)) type gmk_atomic_add(global type *item, type value) \
    {                                                                                       \
        return add(item, value);                                                            \
    }
#define GMK_ADD_REALS(type, bits, swap)                                                     \
    INLINE __attribute__((overloadable)) type gmk_atomic_add(global type *item, type value) \
    {                                                                                       \
        bits expected, found = *(volatile global bits *)item;                               \
        do {                                                                                \
            expected = found;                                                               \
            found = swap((volatile global bits *)item, expected,                            \
                         as_##bits(as_##type(expected) + value));                           \
        } while (found != expected);                                                        \
        return as_##type(found);                                                            \
    }
GMK_ADD_INTEGERS(int, atomic_add)
GMK_ADD_INTEGERS(uint, atomic_add)
GMK_ADD_REALS(float, uint, atomic_cmpxchg)
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
GMK_ADD_INTEGERS(long, atom_add)
GMK_ADD_INTEGERS(ulong, atom_add)
#if HAS_FLOAT64
GMK_ADD_REALS(double, ulong, atom_cmpxchg)
#endif
#endif

#elif !defined(__CUDACC__)

#define GMK_CONSTANT const
#define GMK_MATH1(name, x) _Generic((x) + 0, float: name##f, default: name)(x)
#define GMK_MATH2(name, x, y) _Generic((x) + (y), float: name##f, default: name)(x, y)

#define gmk_atomic_add(item, value)                                                          \
    __extension__({                                                                          \
        _Static_assert(sizeof *(item) >= 4, "atomic_add needs items of 32 or 64 bits");      \
        __typeof__(item) gmk_item = (item);                                                  \
        __typeof__(*gmk_item) gmk_value = (value), gmk_old = *gmk_item, gmk_new;             \
        do                                                                                   \
            gmk_new = gmk_old + gmk_value;                                                   \
        while (!__atomic_compare_exchange(gmk_item, &gmk_old, &gmk_new, 1, __ATOMIC_RELAXED, \
                                          __ATOMIC_RELAXED));                                \
        gmk_old;                                                                             \
    })

#endif

/* Subtracting from zero leaves no sign on a zero. */
#define gmk_abs(x) gmk_max(0 - (x), x)

/* With checks on, the first access that is out of range leaves its report here. */
typedef struct {
    i32 claims, site;
    i64 unused, sink[2], index[16], shape[16];
} gmk_fault;

/* Where a matrix of some rank lies, and the function that finds an item in it. */
#define GMK_FRAME(rank)                 \
    typedef struct {                    \
        GLOBAL char *memory;            \
        GLOBAL gmk_fault *fault;        \
        i64 shape[rank], strides[rank]; \
    } gmk_frame##rank;

#define GMK_CHECK(rank, ...)                                                    \
    const i64 at[] = {__VA_ARGS__};                                             \
    bool is_inside = true;                                                      \
    UNROLL                                                                      \
    for (int axis = 0; axis < (rank); axis++)                                   \
        is_inside &= (u64)at[axis] < (u64)frame.shape[axis];                    \
    if (!is_inside) {                                                           \
        if (!frame.fault->claims && !gmk_atomic_add(&frame.fault->claims, 1)) { \
            frame.fault->site = site;                                           \
            for (int axis = 0; axis < (rank); axis++) {                         \
                frame.fault->index[axis] = at[axis];                            \
                frame.fault->shape[axis] = frame.shape[axis];                   \
            }                                                                   \
        }                                                                       \
        return (GLOBAL char *)frame.fault->sink;                                \
    }

/* A matrix of one type. `pointer` and `marker` are never read: they only carry that type. */
#define GMK_MATRIX(name, item, marker, rank)                 \
    typedef struct {                                         \
        gmk_frame##rank frame;                               \
        GLOBAL item *pointer;                                \
        char marker;                                         \
    } name;                                                  \
    INLINE name name##_of(gmk_frame##rank frame, int unused) \
    {                                                        \
        const name made = {frame};                           \
        return made;                                         \
    }

#define GMK_ITEM(matrix, address) (*(GMK_TYPE_OF((matrix).pointer))(address))

/* Fills a variable from the entry's arguments. */
#define GMK_TAKE_SCALAR(variable, type, word)                  \
    {                                                          \
        SCALAR(type, taken, p.words[word], p.words[word + 1]); \
        variable = taken;                                      \
    }
