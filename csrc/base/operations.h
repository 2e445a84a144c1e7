/* The table of elementwise operations. */
#pragma once

#include "base/dtype.h"

/* NumPy has already chosen the loop types, so a row only says what to compute from the inputs a, b
 * and c. NULL means that NumPy has no such loop. Inside a formula, T is the type of the first
 * input, U is an unsigned type in which integers wrap, and F(name) is the function of that name
 * for this type in kernels/math_integer.cl, math_real.cl or math_complex.cl.
 *
 * Rows that carry the name of a NumPy ufunc become gpumat's function of that name. */
/* clang-format off */
#define GM_UFUNCS(X) \
/*    name           inputs  bool      integer                  real                         complex */ \
    X(add,           2,      "a | b",  "(U)a + (U)b",           "a + b",                     "F(add)(a, b)") \
    X(subtract,      2,      NULL,     "(U)a - (U)b",           "a - b",                     "F(subtract)(a, b)") \
    X(multiply,      2,      "a & b",  "(U)a * (U)b",           "a * b",                     "F(multiply)(a, b)") \
    X(divide,        2,      NULL,     NULL,                    "a / b",                     "F(divide)(a, b)") \
    X(floor_divide,  2,      NULL,     "F(floor_divide)(a, b)", "F(divide_whole)(a, b).quotient", NULL) \
    X(remainder,     2,      NULL,     "F(remainder)(a, b)",    "F(divide_whole)(a, b).rest", NULL) \
    X(fmod,          2,      NULL,     "F(fmod)(a, b)",         "fmod(a, b)",                NULL) \
    X(power,         2,      NULL,     "F(power)(a, b)",        "pow(a, b)",                 "F(power)(a, b)") \
    X(float_power,   2,      NULL,     NULL,                    "pow(a, b)",                 "F(power)(a, b)") \
    X(negative,      1,      NULL,     "-(U)a",                 "-a",                        "F(make)(-a.re, -a.im)") \
    X(positive,      1,      NULL,     "a",                     "a",                         "a") \
    X(absolute,      1,      "a",      "a < 0 ? -(U)a : (U)a",  "fabs(a)",                   "hypot(a.re, a.im)") \
    X(fabs,          1,      NULL,     NULL,                    "fabs(a)",                   NULL) \
    X(sign,          1,      NULL,     "(a > 0) - (a < 0)",     "F(sign)(a)",                "F(sign)(a)") \
    X(conjugate,     1,      NULL,     "a",                     "a",                         "F(make)(a.re, -a.im)") \
    X(square,        1,      NULL,     "(U)a * (U)a",           "a * a",                     "F(multiply)(a, a)") \
    X(sqrt,          1,      NULL,     NULL,                    "sqrt(a)",                   "F(sqrt)(a)") \
    X(cbrt,          1,      NULL,     NULL,                    "cbrt(a)",                   NULL) \
    X(reciprocal,    1,      NULL,     "F(reciprocal)(a)",      "1 / a",                     "F(reciprocal)(a)") \
    X(gcd,           2,      NULL,     "F(gcd)(a, b)",          NULL,                        NULL) \
    X(lcm,           2,      NULL,     "F(lcm)(a, b)",          NULL,                        NULL) \
    X(heaviside,     2,      NULL,     NULL,                    "F(heaviside)(a, b)",        NULL) \
    X(rint,          1,      NULL,     NULL,                    "rint(a)",                   "F(make)(rint(a.re), rint(a.im))") \
    X(floor,         1,      "a",      "a",                     "floor(a)",                  NULL) \
    X(ceil,          1,      "a",      "a",                     "ceil(a)",                   NULL) \
    X(trunc,         1,      "a",      "a",                     "trunc(a)",                  NULL) \
    X(exp,           1,      NULL,     NULL,                    "exp(a)",                    "F(exp)(a)") \
    X(exp2,          1,      NULL,     NULL,                    "exp2(a)",                   "F(exp2)(a)") \
    X(expm1,         1,      NULL,     NULL,                    "expm1(a)",                  "F(expm1)(a)") \
    X(log,           1,      NULL,     NULL,                    "log(a)",                    "F(log)(a)") \
    X(log2,          1,      NULL,     NULL,                    "log2(a)",                   "F(log2)(a)") \
    X(log10,         1,      NULL,     NULL,                    "log10(a)",                  "F(log10)(a)") \
    X(log1p,         1,      NULL,     NULL,                    "log1p(a)",                  "F(log1p)(a)") \
    X(logaddexp,     2,      NULL,     NULL,                    "F(logaddexp)(a, b)",        NULL) \
    X(logaddexp2,    2,      NULL,     NULL,                    "F(logaddexp2)(a, b)",       NULL) \
    X(sin,           1,      NULL,     NULL,                    "sin(a)",                    "F(sin)(a)") \
    X(cos,           1,      NULL,     NULL,                    "cos(a)",                    "F(cos)(a)") \
    X(tan,           1,      NULL,     NULL,                    "tan(a)",                    "F(tan)(a)") \
    X(arcsin,        1,      NULL,     NULL,                    "asin(a)",                   "F(arcsin)(a)") \
    X(arccos,        1,      NULL,     NULL,                    "acos(a)",                   "F(arccos)(a)") \
    X(arctan,        1,      NULL,     NULL,                    "atan(a)",                   "F(arctan)(a)") \
    X(arctan2,       2,      NULL,     NULL,                    "atan2(a, b)",               NULL) \
    X(hypot,         2,      NULL,     NULL,                    "hypot(a, b)",               NULL) \
    X(sinh,          1,      NULL,     NULL,                    "sinh(a)",                   "F(sinh)(a)") \
    X(cosh,          1,      NULL,     NULL,                    "cosh(a)",                   "F(cosh)(a)") \
    X(tanh,          1,      NULL,     NULL,                    "tanh(a)",                   "F(tanh)(a)") \
    X(arcsinh,       1,      NULL,     NULL,                    "asinh(a)",                  "F(arcsinh)(a)") \
    X(arccosh,       1,      NULL,     NULL,                    "acosh(a)",                  "F(arccosh)(a)") \
    X(arctanh,       1,      NULL,     NULL,                    "atanh(a)",                  "F(arctanh)(a)") \
    X(degrees,       1,      NULL,     NULL,                    "a * (180 / (T)PI)",         NULL) \
    X(rad2deg,       1,      NULL,     NULL,                    "a * (180 / (T)PI)",         NULL) \
    X(radians,       1,      NULL,     NULL,                    "a * ((T)PI / 180)",         NULL) \
    X(deg2rad,       1,      NULL,     NULL,                    "a * ((T)PI / 180)",         NULL) \
    X(bitwise_and,   2,      "a & b",  "a & b",                 NULL,                        NULL) \
    X(bitwise_or,    2,      "a | b",  "a | b",                 NULL,                        NULL) \
    X(bitwise_xor,   2,      "a ^ b",  "a ^ b",                 NULL,                        NULL) \
    X(invert,        1,      "!a",     "~a",                    NULL,                        NULL) \
    X(left_shift,    2,      NULL,     "F(left_shift)(a, b)",   NULL,                        NULL) \
    X(right_shift,   2,      NULL,     "F(right_shift)(a, b)",  NULL,                        NULL) \
    X(bitwise_count, 1,      NULL,     "F(bitwise_count)(a)",   NULL,                        NULL) \
    X(equal,         2,      "a == b", "COMPARE(a, ==, b)",     "a == b",                    "a.re == b.re && a.im == b.im") \
    X(not_equal,     2,      "a != b", "COMPARE(a, !=, b)",     "a != b",                    "a.re != b.re || a.im != b.im") \
    X(less,          2,      "a < b",  "COMPARE(a, <, b)",      "a < b",                     "F(less)(a, b)") \
    X(less_equal,    2,      "a <= b", "COMPARE(a, <=, b)",     "a <= b",                    "F(less_equal)(a, b)") \
    X(greater,       2,      "a > b",  "COMPARE(a, >, b)",      "a > b",                     "F(less)(b, a)") \
    X(greater_equal, 2,      "a >= b", "COMPARE(a, >=, b)",     "a >= b",                    "F(less_equal)(b, a)") \
    X(logical_and,   2,      "a & b",  "a != 0 && b != 0",      "a != 0 && b != 0",          "F(truth)(a) && F(truth)(b)") \
    X(logical_or,    2,      "a | b",  "a != 0 || b != 0",      "a != 0 || b != 0",          "F(truth)(a) || F(truth)(b)") \
    X(logical_xor,   2,      "a ^ b",  "(a != 0) != (b != 0)",  "(a != 0) != (b != 0)",      "F(truth)(a) != F(truth)(b)") \
    X(logical_not,   1,      "!a",     "a == 0",                "a == 0",                    "!F(truth)(a)") \
    X(maximum,       2,      "a | b",  "a > b ? a : b",         "a > b || a != a ? a : b",   "F(isnan)(a) || F(less_equal)(b, a) ? a : b") \
    X(minimum,       2,      "a & b",  "a < b ? a : b",         "a < b || a != a ? a : b",   "F(isnan)(a) || F(less_equal)(a, b) ? a : b") \
    X(fmax,          2,      "a | b",  "a > b ? a : b",         "a >= b || b != b ? a : b",  "F(isnan)(b) || F(less_equal)(b, a) ? a : b") \
    X(fmin,          2,      "a & b",  "a < b ? a : b",         "a <= b || b != b ? a : b",  "F(isnan)(b) || F(less_equal)(a, b) ? a : b") \
    X(isnan,         1,      "0",      "0",                     "a != a",                    "F(isnan)(a)") \
    X(isinf,         1,      "0",      "0",                     "IS_INF(a)",                 "IS_INF(a.re) || IS_INF(a.im)") \
    X(isfinite,      1,      "1",      "1",                     "IS_FINITE(a)",              "IS_FINITE(a.re) && IS_FINITE(a.im)") \
    X(signbit,       1,      NULL,     NULL,                    "signbit(a) != 0",           NULL) \
    X(copysign,      2,      NULL,     NULL,                    "copysign(a, b)",            NULL) \
    X(nextafter,     2,      NULL,     NULL,                    "F(nextafter)(a, b)",        NULL) \
    X(spacing,       1,      NULL,     NULL,                    "F(spacing)(a)",             NULL) \
    X(ldexp,         2,      NULL,     NULL,                    "F(ldexp)(a, b)",            NULL)

/* What NumPy lacks is written as C, which the cpu device compiles too. Rows for the table follow. */
#define GM_SPECIAL_FORMULAS(Y, X) \
    Y(X, erf,      1, erf(a)) \
    Y(X, erfc,     1, erfc(a)) \
    Y(X, ndtr,     1, erfc(a * (T)-0.70710678118654752440) / 2) \
    Y(X, expit,    1, a < 0 ? exp(a) / (1 + exp(a)) : 1 / (1 + exp(-a))) \
    Y(X, gammaln,  1, lgamma(a)) \
    Y(X, exprel,   1, a == 0 ? 1 : a == INFINITY ? a : expm1(a) / a) \
    /* The fma gives back what the quotient rounded away, which matters near a half. */ \
    Y(X, logit,    1, log(a / (1 - a)) + (a < (T)0.6 ? 4 * (1 - a) * fma(a / (1 - a), a, a - a / (1 - a)) : 0)) \
    Y(X, entr,     1, a < 0 ? -INFINITY : a == 0 ? 0 : -a * log(a)) \
    /* So does this one, where the quotient is near 1. */ \
    Y(X, rel_entr, 2, a != a || b != b ? a + b : a == 0 && b >= 0 ? 0 : a <= 0 || b <= 0 ? INFINITY \
                      : a / b > (T)1e-37 && a / b < INFINITY ? a * log(a / b) + fma(-(a / b), b, a) \
                      : a * (log(a) - log(b))) \
    Y(X, kl_div,   2, a != a || b != b ? a + b : a == 0 && b >= 0 ? b : a <= 0 || b <= 0 ? INFINITY \
                      : a * (a / b > (T)1e-37 && a / b < INFINITY ? log(a / b) : log(a) - log(b)) - a + b)

/* The first input is a u64. The other inputs and the result have the type given. */
#define GM_DRAW_FORMULAS(Y, X) \
    Y(X, draw_bits,     2, u64,    draw_bits(a, b)) \
    Y(X, draw_scaled,   2, u64,    draw_scaled(a, b)) \
    Y(X, draw_shuffled, 3, u64,    draw_shuffled(a, b, c)) \
    Y(X, draw_normal,   1, double, draw_normal(a)) \
    Y(X, draw_gamma,    2, double, draw_gamma(a, b)) \
    Y(X, draw_poisson,  2, double, draw_poisson(a, b)) \
    Y(X, draw_binomial, 3, double, draw_binomial(a, b, c))

#define GM_SPECIAL_OP(X, name, inputs, formula) X(name, inputs, NULL, NULL, #formula, NULL)
#define GM_DRAW_OP(X, name, inputs, type, formula) X(name, inputs, NULL, #formula, NULL, NULL)

/* Parts of other functions. `where` takes a bool and is typed by its second input. `offset` turns
 * an index, a length and a stride into bytes. */
#define GM_PRIMITIVES(X) \
    X(where,         3,      "a ? b : c", "a ? b : c",          "a ? b : c",                 "a ? b : c") \
    X(fraction,      1,      NULL,     NULL,                    "F(fraction)(a)",            NULL) \
    X(mantissa,      1,      NULL,     NULL,                    "F(mantissa)(a)",            NULL) \
    X(exponent,      1,      NULL,     NULL,                    "F(exponent)(a)",            NULL) \
    GM_SPECIAL_FORMULAS(GM_SPECIAL_OP, X) \
    GM_DRAW_FORMULAS(GM_DRAW_OP, X) \
    X(offset,        3,      NULL,     "(a < 0 ? a + b : a) * c", NULL,                      NULL)
/* clang-format on */

#define GM_OP_ENUM(name, ...) GM_OP_##name,
typedef enum { GM_UFUNCS(GM_OP_ENUM) GM_PRIMITIVES(GM_OP_ENUM) GM_OP_COUNT } gm_op;

enum { GM_UFUNC_COUNT = GM_OP_where, GM_MAX_INPUTS = 3 };

typedef struct {
    const char *name;
    int inputs;
    const char *on_bool, *on_integer, *on_real, *on_complex;
} gm_op_info;

extern const gm_op_info gm_ops[GM_OP_COUNT];

const char *gm_op_formula(gm_op, gm_dtype);
