/* The table of elementwise operations. */
#pragma once

#include "base/dtype.h"

/* NumPy has already chosen the loop types, so a row only says what to compute from the inputs a, b
 * and c. Null means that NumPy has no such loop. Inside a formula, T is the type of the first
 * input, U is an unsigned type in which integers wrap, and F(name) is the function of that name
 * for this type in kernels/math_integer.cl, math_real.cl or math_complex.cl.
 *
 * Rows that carry the name of a NumPy ufunc become gpumat's function of that name. */
/* clang-format off */
#define GM_UFUNCS(X) \
/*    name           inputs  bool      integer                  real                         complex */ \
    X(add,           2,      "a | b",  "(U)a + (U)b",           "a + b",                     "F(add)(a, b)") \
    X(subtract,      2,      nullptr,  "(U)a - (U)b",           "a - b",                     "F(subtract)(a, b)") \
    X(multiply,      2,      "a & b",  "(U)a * (U)b",           "a * b",                     "F(multiply)(a, b)") \
    X(divide,        2,      nullptr,  nullptr,                 "a / b",                     "F(divide)(a, b)") \
    X(floor_divide,  2,      nullptr,  "F(floor_divide)(a, b)", "F(divide_whole)(a, b).quotient", nullptr) \
    X(remainder,     2,      nullptr,  "F(remainder)(a, b)",    "F(divide_whole)(a, b).rest", nullptr) \
    X(fmod,          2,      nullptr,  "F(fmod)(a, b)",         "fmod(a, b)",                nullptr) \
    X(power,         2,      nullptr,  "F(power)(a, b)",        "pow(a, b)",                 "F(power)(a, b)") \
    X(float_power,   2,      nullptr,  nullptr,                 "pow(a, b)",                 "F(power)(a, b)") \
    X(negative,      1,      nullptr,  "-(U)a",                 "-a",                        "F(make)(-a.re, -a.im)") \
    X(positive,      1,      "a",      "a",                     "a",                         "a") \
    X(absolute,      1,      "a",      "a < 0 ? -(U)a : (U)a",  "fabs(a)",                   "hypot(a.re, a.im)") \
    X(fabs,          1,      nullptr,  nullptr,                 "fabs(a)",                   nullptr) \
    X(sign,          1,      nullptr,  "(a > 0) - (a < 0)",     "F(sign)(a)",                "F(sign)(a)") \
    X(conjugate,     1,      nullptr,  "a",                     "a",                         "F(make)(a.re, -a.im)") \
    X(square,        1,      nullptr,  "(U)a * (U)a",           "a * a",                     "F(multiply)(a, a)") \
    X(sqrt,          1,      nullptr,  nullptr,                 "sqrt(a)",                   "F(sqrt)(a)") \
    X(cbrt,          1,      nullptr,  nullptr,                 "cbrt(a)",                   nullptr) \
    X(reciprocal,    1,      nullptr,  "F(reciprocal)(a)",      "1 / a",                     "F(reciprocal)(a)") \
    X(gcd,           2,      nullptr,  "F(gcd)(a, b)",          nullptr,                     nullptr) \
    X(lcm,           2,      nullptr,  "F(lcm)(a, b)",          nullptr,                     nullptr) \
    X(heaviside,     2,      nullptr,  nullptr,                 "F(heaviside)(a, b)",        nullptr) \
    X(rint,          1,      nullptr,  nullptr,                 "rint(a)",                   "F(make)(rint(a.re), rint(a.im))") \
    X(floor,         1,      "a",      "a",                     "floor(a)",                  nullptr) \
    X(ceil,          1,      "a",      "a",                     "ceil(a)",                   nullptr) \
    X(trunc,         1,      "a",      "a",                     "trunc(a)",                  nullptr) \
    X(exp,           1,      nullptr,  nullptr,                 "exp(a)",                    "F(exp)(a)") \
    X(exp2,          1,      nullptr,  nullptr,                 "exp2(a)",                   "F(exp2)(a)") \
    X(expm1,         1,      nullptr,  nullptr,                 "expm1(a)",                  "F(expm1)(a)") \
    X(log,           1,      nullptr,  nullptr,                 "log(a)",                    "F(log)(a)") \
    X(log2,          1,      nullptr,  nullptr,                 "log2(a)",                   "F(log2)(a)") \
    X(log10,         1,      nullptr,  nullptr,                 "log10(a)",                  "F(log10)(a)") \
    X(log1p,         1,      nullptr,  nullptr,                 "log1p(a)",                  "F(log1p)(a)") \
    X(logaddexp,     2,      nullptr,  nullptr,                 "F(logaddexp)(a, b)",        nullptr) \
    X(logaddexp2,    2,      nullptr,  nullptr,                 "F(logaddexp2)(a, b)",       nullptr) \
    X(sin,           1,      nullptr,  nullptr,                 "sin(a)",                    "F(sin)(a)") \
    X(cos,           1,      nullptr,  nullptr,                 "cos(a)",                    "F(cos)(a)") \
    X(tan,           1,      nullptr,  nullptr,                 "tan(a)",                    "F(tan)(a)") \
    X(arcsin,        1,      nullptr,  nullptr,                 "asin(a)",                   "F(arcsin)(a)") \
    X(arccos,        1,      nullptr,  nullptr,                 "acos(a)",                   "F(arccos)(a)") \
    X(arctan,        1,      nullptr,  nullptr,                 "atan(a)",                   "F(arctan)(a)") \
    X(arctan2,       2,      nullptr,  nullptr,                 "atan2(a, b)",               nullptr) \
    X(hypot,         2,      nullptr,  nullptr,                 "hypot(a, b)",               nullptr) \
    X(sinh,          1,      nullptr,  nullptr,                 "sinh(a)",                   "F(sinh)(a)") \
    X(cosh,          1,      nullptr,  nullptr,                 "cosh(a)",                   "F(cosh)(a)") \
    X(tanh,          1,      nullptr,  nullptr,                 "tanh(a)",                   "F(tanh)(a)") \
    X(arcsinh,       1,      nullptr,  nullptr,                 "asinh(a)",                  "F(arcsinh)(a)") \
    X(arccosh,       1,      nullptr,  nullptr,                 "acosh(a)",                  "F(arccosh)(a)") \
    X(arctanh,       1,      nullptr,  nullptr,                 "atanh(a)",                  "F(arctanh)(a)") \
    X(degrees,       1,      nullptr,  nullptr,                 "a * (180 / (T)PI)",         nullptr) \
    X(rad2deg,       1,      nullptr,  nullptr,                 "a * (180 / (T)PI)",         nullptr) \
    X(radians,       1,      nullptr,  nullptr,                 "a * ((T)PI / 180)",         nullptr) \
    X(deg2rad,       1,      nullptr,  nullptr,                 "a * ((T)PI / 180)",         nullptr) \
    X(bitwise_and,   2,      "a & b",  "a & b",                 nullptr,                     nullptr) \
    X(bitwise_or,    2,      "a | b",  "a | b",                 nullptr,                     nullptr) \
    X(bitwise_xor,   2,      "a ^ b",  "a ^ b",                 nullptr,                     nullptr) \
    X(invert,        1,      "!a",     "~a",                    nullptr,                     nullptr) \
    X(left_shift,    2,      nullptr,  "F(left_shift)(a, b)",   nullptr,                     nullptr) \
    X(right_shift,   2,      nullptr,  "F(right_shift)(a, b)",  nullptr,                     nullptr) \
    X(bitwise_count, 1,      nullptr,  "F(bitwise_count)(a)",   nullptr,                     nullptr) \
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
    X(signbit,       1,      nullptr,  nullptr,                 "signbit(a) != 0",           nullptr) \
    X(copysign,      2,      nullptr,  nullptr,                 "copysign(a, b)",            nullptr) \
    X(nextafter,     2,      nullptr,  nullptr,                 "F(nextafter)(a, b)",        nullptr) \
    X(spacing,       1,      nullptr,  nullptr,                 "F(spacing)(a)",             nullptr) \
    X(ldexp,         2,      nullptr,  nullptr,                 "F(ldexp)(a, b)",            nullptr)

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

#define GM_SPECIAL_OP(X, name, inputs, formula) X(name, inputs, nullptr, nullptr, #formula, nullptr)
#define GM_DRAW_OP(X, name, inputs, type, formula) X(name, inputs, nullptr, #formula, nullptr, nullptr)

/* Parts of other functions. `where` takes a bool and is typed by its second input. `offset` turns
 * an index, a length and a stride into bytes. */
#define GM_PRIMITIVES(X) \
    X(where,         3,      "a ? b : c", "a ? b : c",          "a ? b : c",                 "a ? b : c") \
    X(fraction,      1,      nullptr,  nullptr,                 "F(fraction)(a)",            nullptr) \
    X(mantissa,      1,      nullptr,  nullptr,                 "F(mantissa)(a)",            nullptr) \
    X(exponent,      1,      nullptr,  nullptr,                 "F(exponent)(a)",            nullptr) \
    GM_SPECIAL_FORMULAS(GM_SPECIAL_OP, X) \
    GM_DRAW_FORMULAS(GM_DRAW_OP, X) \
    X(offset,        3,      nullptr,  "(a < 0 ? a + b : a) * c", nullptr,                   nullptr)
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
