/* The table of elementwise operations. */
#include "base/operations.h"

#include <stddef.h>

#define OP_ROW(name, ...) {#name, __VA_ARGS__},
const gm_op_info gm_ops[GM_OP_COUNT] = {GM_UFUNCS(OP_ROW) GM_PRIMITIVES(OP_ROW)};

const char *gm_op_formula(gm_op op, gm_dtype dtype)
{
    const gm_op_info *row = &gm_ops[op];
    if (gm_is_inexact(dtype))
        return gm_is_complex(dtype) ? row->on_complex : row->on_real;
    return dtype == GM_BOOL ? row->on_bool : row->on_integer;
}
