/* The item types, and single values of them. */
#pragma once

#include <stdint.h>

/* `kind` is NumPy's letter; `kernel` is the type's name in kernel source. */
/*    enum       name          kernel  kind  bytes */
#define GM_DTYPES(X)                         \
    X(BOOL, "bool", "b8", 'b', 1)            \
    X(INT8, "int8", "i8", 'i', 1)            \
    X(INT16, "int16", "i16", 'i', 2)         \
    X(INT32, "int32", "i32", 'i', 4)         \
    X(INT64, "int64", "i64", 'i', 8)         \
    X(UINT8, "uint8", "u8", 'u', 1)          \
    X(UINT16, "uint16", "u16", 'u', 2)       \
    X(UINT32, "uint32", "u32", 'u', 4)       \
    X(UINT64, "uint64", "u64", 'u', 8)       \
    X(FLOAT16, "float16", "f16", 'f', 2)     \
    X(FLOAT32, "float32", "f32", 'f', 4)     \
    X(FLOAT64, "float64", "f64", 'f', 8)     \
    X(COMPLEX64, "complex64", "c64", 'c', 8) \
    X(COMPLEX128, "complex128", "c128", 'c', 16)

#define GM_DTYPE_ENUM(tag, ...) GM_##tag,
typedef enum { GM_DTYPES(GM_DTYPE_ENUM) GM_DTYPE_COUNT } gm_dtype;

typedef struct {
    const char *name, *kernel;
    char kind;
    int itemsize;
} gm_dtype_info;

extern const gm_dtype_info gm_dtypes[GM_DTYPE_COUNT];

static inline int gm_itemsize(gm_dtype dtype)
{
    return gm_dtypes[dtype].itemsize;
}

static inline bool gm_is_complex(gm_dtype dtype)
{
    return dtype >= GM_COMPLEX64;
}

/* Real or complex floating point. */
static inline bool gm_is_inexact(gm_dtype dtype)
{
    return dtype >= GM_FLOAT16;
}

static inline bool gm_needs_float64(gm_dtype dtype)
{
    return dtype == GM_FLOAT64 || dtype == GM_COMPLEX128;
}

/* The type of a complex number's parts; any other type is its own. */
static inline gm_dtype gm_real_dtype(gm_dtype dtype)
{
    return dtype == GM_COMPLEX64 ? GM_FLOAT32 : dtype == GM_COMPLEX128 ? GM_FLOAT64 : dtype;
}

/* The type that arithmetic on `dtype` runs in: float16 is only a way to store float32. */
static inline gm_dtype gm_compute_dtype(gm_dtype dtype)
{
    return dtype == GM_FLOAT16 ? GM_FLOAT32 : dtype;
}

/* One item, as it lies in memory, padded with zeros. Its dtype travels beside it. */
typedef union {
    int64_t words[2];
    float f32[2];
    double f64[2];
} gm_scalar;

/* `value` as an item. An infinity becomes an integer type's nearest bound, and goes into both
 * parts of a complex number, so that it bounds every item in NumPy's order. Not for float16. */
gm_scalar gm_scalar_of(gm_dtype, double value);

/* Whether an item equals `value`. Not for float16. */
bool gm_scalar_equals(gm_dtype, const gm_scalar *, double value);
