/* The types and small helpers that every kernel has. */

/* A GPU keeps arrays in registers only if their loops are unrolled. A CPU compiles far faster if
 * not. */
#if ON_CPU
#define UNROLL _Pragma("unroll 1")
#else
#define UNROLL _Pragma("unroll")
#endif
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

typedef unsigned char b8, u8;
typedef short i16;
typedef unsigned short u16, f16; /* a float16 is only stored; arithmetic is in float32 */
typedef int i32;
typedef unsigned u32;
typedef float f32;

typedef struct ALIGNED(8) {
    f32 re, im;
} c64;

#if HAS_FLOAT64
typedef double f64;

typedef struct ALIGNED(16) {
    f64 re, im;
} c128;
#endif

/* RAW(n) moves n aligned bytes in as few instructions as there can be. */
typedef u8 raw1;
typedef u16 raw2;
typedef u32 raw4;
typedef uint2 raw8;
typedef uint4 raw16;
typedef struct {
    raw16 parts[2];
} raw32;
typedef struct {
    raw16 parts[4];
} raw64;
#define RAW_NAME(bytes) raw##bytes
#define RAW(bytes) RAW_NAME(bytes)

/* `count` items that can also be moved as one. */
#define PACK(type, count, bytes) \
    union {                      \
        type at[count];          \
        RAW(bytes) raw;          \
    }

#define AT(type, address) (*(GLOBAL type *)(address))

/* Declares `name` from the one or two words in which the host passed it. */
#define SCALAR(type, name, first, second) \
    const union {                         \
        i64 words[2];                     \
        type value;                       \
    } name##_bits = {{first, second}};    \
    const type name = name##_bits.value

#define PI 3.14159265358979323846
#define LN2 0.693147180559945309417
#define LOG2_E 1.44269504088896340736
#define LOG10_E 0.434294481903251827651

#define IS_INF(x) (fabs(x) == INFINITY)
#define IS_FINITE(x) (fabs(x) < INFINITY)

/* Right for a signed and an unsigned integer too. Only such a pair pays for the test of signs. */
#define IS_SIGNED(x) (0 * (x) - 1 < 0)
#define COMPARE(a, op, b) \
    (IS_SIGNED(a) != IS_SIGNED(b) && ((a) < 0) != ((b) < 0) ? ((b) < 0) op((a) < 0) : (a)op(b))

/* C leaves a conversion out of range undefined. These give what NumPy gives on x86. */
#define REAL_TO_I32(x) (fabs(x) < 0x1p31f ? (i32)(x) : (i32)0x80000000u)
#define REAL_TO_I64(x) (fabs(x) < 0x1p63f ? (i64)(x) : (i64)((u64)1 << 63))
#define REAL_TO_U64(x) ((x) >= 0x1p64f ? 0 : (x) >= 0 ? (u64)(x) : (u64)REAL_TO_I64(x))

/* The quotient of an index below 2^31 by a gm_divider. */
#define QUOTIENT(index, divider) ((mul_hi(index, (divider).magic) + (index)) >> (divider).shift)
