/* The table of item types. */
#include "base/dtype.h"

#include <math.h>

#define DTYPE_ROW(tag, ...) {__VA_ARGS__},
const gm_dtype_info gm_dtypes[GM_DTYPE_COUNT] = {GM_DTYPES(DTYPE_ROW)};

static uint64_t integer_bits(gm_dtype dtype, double value)
{
    if (dtype == GM_BOOL)
        return value > 0;
    uint64_t mask = UINT64_MAX >> (64 - 8 * gm_itemsize(dtype));
    if (!isinf(value))
        return (uint64_t)(int64_t)value & mask;
    uint64_t highest = gm_dtypes[dtype].kind == 'i' ? mask >> 1 : mask;
    return value > 0 ? highest : ~highest & mask;
}

gm_scalar gm_scalar_of(gm_dtype dtype, double value)
{
    gm_scalar scalar = {};
    double imaginary = gm_is_complex(dtype) && isinf(value) ? value : 0;
    if (!gm_is_inexact(dtype)) {
        scalar.words[0] = (int64_t)integer_bits(dtype, value);
    } else if (gm_needs_float64(dtype)) {
        scalar.f64[0] = value;
        scalar.f64[1] = imaginary;
    } else {
        scalar.f32[0] = (float)value;
        scalar.f32[1] = (float)imaginary;
    }
    return scalar;
}

bool gm_scalar_equals(gm_dtype dtype, const gm_scalar *scalar, double value)
{
    if (!gm_is_inexact(dtype))
        return (uint64_t)scalar->words[0] == integer_bits(dtype, value);
    if (gm_needs_float64(dtype))
        return scalar->f64[0] == value && scalar->f64[1] == 0;
    return scalar->f32[0] == (float)value && scalar->f32[1] == 0;
}
