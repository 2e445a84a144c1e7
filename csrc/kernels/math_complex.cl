/* NumPy's complex functions for the type T, with parts of type R. Infinities, NaNs and signed zeros
 * follow annex G of the C standard. The inverse functions use Kahan's formulas, from "Branch Cuts
 * for Complex Elementary Functions". */

#if BITS == 64
#define HUGE_PART 0x1p60f /* squares of smaller parts cannot overflow */
#define EXP_LIMIT 88      /* nor can exp of anything smaller */
#define RESCALING 0x1p90f /* brings any huge or tiny part between those limits */
#define LOG_OF_RESCALING (90 * LN2)
#else
#define HUGE_PART 0x1p500
#define EXP_LIMIT 709
#define RESCALING 0x1p700
#define LOG_OF_RESCALING (700 * LN2)
#endif

INLINE T F(make)(R re, R im)
{
    const T z = {re, im};
    return z;
}

INLINE bool F(truth)(T z)
{
    return z.re != 0 || z.im != 0;
}

INLINE bool F(isnan)(T z)
{
    return z.re != z.re || z.im != z.im;
}

/* NumPy orders by the real part, then the imaginary one. */
INLINE bool F(less)(T a, T b)
{
    return (a.re < b.re && a.im == a.im && b.im == b.im) || (a.re == b.re && a.im < b.im);
}

INLINE bool F(less_equal)(T a, T b)
{
    return F(less)(a, b) || (a.re == b.re && a.im == b.im);
}

INLINE T F(add)(T a, T b)
{
    return F(make)(a.re + b.re, a.im + b.im);
}

INLINE T F(subtract)(T a, T b)
{
    return F(make)(a.re - b.re, a.im - b.im);
}

INLINE T F(multiply)(T a, T b)
{
    return F(make)(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

INLINE T F(scale)(T z, R factor)
{
    return F(make)(z.re * factor, z.im * factor);
}

INLINE T F(times_i)(T z)
{
    return F(make)(-z.im, z.re);
}

INLINE T F(over_i)(T z)
{
    return F(make)(z.im, -z.re);
}

/* Smith's method, which avoids squaring the divisor. */
INLINE T F(divide)(T a, T b)
{
    if (!F(truth)(b))
        return F(make)(a.re / (R)0, a.im / (R)0);
    if (fabs(b.re) >= fabs(b.im)) {
        const R ratio = b.im / b.re;
        return F(scale)(F(make)(a.re + a.im * ratio, a.im - a.re * ratio),
                        1 / (b.re + b.im * ratio));
    }
    const R ratio = b.re / b.im;
    return F(scale)(F(make)(a.re * ratio + a.im, a.im * ratio - a.re), 1 / (b.im + b.re * ratio));
}

INLINE T F(reciprocal)(T z)
{
    if (!F(truth)(z))
        return F(make)(INFINITY, NAN);
    const bool wide = fabs(z.im) <= fabs(z.re);
    const R ratio = wide ? z.im / z.re : z.re / z.im;
    const R divisor = wide ? z.re + z.im * ratio : z.re * ratio + z.im;
    return F(make)((wide ? 1 : ratio) / divisor, (wide ? -ratio : -1) / divisor);
}

INLINE T F(sign)(T z)
{
    const R size = hypot(z.re, z.im);
    if (IS_INF(z.re) && IS_INF(z.im))
        return F(make)(NAN, NAN);
    if (IS_INF(size))
        return IS_INF(z.re) ? F(make)(z.re > 0 ? 1 : -1, 0) : F(make)(0, z.im > 0 ? 1 : -1);
    return size == 0 ? F(make)(0, 0) : F(make)(z.re / size, z.im / size);
}

INLINE T F(sqrt)(T z)
{
    if (IS_INF(z.im))
        return F(make)(INFINITY, z.im);
    if (!F(truth)(z))
        return F(make)(0, z.im);
    const R larger = fmax(fabs(z.re), fabs(z.im));
    const R root = larger > HUGE_PART ? 0x1p-2f : larger < 1 / HUGE_PART ? 0x1p30f : 1;
    const T scaled = F(scale)(z, root * root);
    const R major = sqrt((fabs(scaled.re) + hypot(scaled.re, scaled.im)) / 2) / root;
    const R minor = fabs(z.im) / (2 * major);
    return z.re >= 0 ? F(make)(major, copysign(minor, z.im))
                     : F(make)(minor, copysign(major, z.im));
}

/* log |z|, with no overflow. Near the unit circle it adds back what the square rounded away. */
INLINE R F(log_size)(T z)
{
    const R larger = fmax(fabs(z.re), fabs(z.im)), smaller = fmin(fabs(z.re), fabs(z.im));
    const int side = (larger > HUGE_PART) - (larger < 1 / HUGE_PART);
    const T scaled = F(scale)(z, side > 0 ? 1 / RESCALING : side < 0 ? RESCALING : 1);
    const R square = fma(scaled.re, scaled.re, scaled.im * scaled.im);
    const R major = larger * larger;
    const R excess = fma(smaller, smaller, major - 1) + fma(larger, larger, -major);
    const R rest = fabs(square - 1) < (R)0.5f ? (excess - (square - 1)) * (2 - square) : 0;
    const R added = side ? side * (R)LOG_OF_RESCALING : rest / 2;
    return IS_INF(larger) ? larger : log(square) / 2 + added;
}

INLINE T F(log)(T z)
{
    return F(make)(F(log_size)(z), atan2(z.im, z.re));
}

INLINE T F(log2)(T z)
{
    return F(scale)(F(log)(z), (R)LOG2_E);
}

INLINE T F(log10)(T z)
{
    return F(scale)(F(log)(z), (R)LOG10_E);
}

INLINE T F(log1p)(T z)
{
    return F(log)(F(make)(z.re + 1, z.im));
}

/* factor * exp(x), also where exp(x) alone would overflow. */
INLINE R F(times_exp)(R factor, R x)
{
    return x > EXP_LIMIT ? factor * exp(x / 2) * exp(x / 2) : factor * exp(x);
}

INLINE T F(exp)(T z)
{
    if (IS_INF(z.re) && !IS_FINITE(z.im))
        return z.re > 0 ? F(make)(z.re, NAN) : F(make)(0, 0);
    return F(make)(F(times_exp)(cos(z.im), z.re), z.im == 0 ? z.im : F(times_exp)(sin(z.im), z.re));
}

INLINE T F(exp2)(T z)
{
    return F(exp)(F(scale)(z, (R)LN2));
}

INLINE T F(expm1)(T z)
{
    const R half_sine = sin(z.im / 2);
    return F(make)(expm1(z.re) * cos(z.im) - 2 * half_sine * half_sine, exp(z.re) * sin(z.im));
}

INLINE T F(power)(T a, T b)
{
    if (!F(truth)(b))
        return F(make)(1, 0);
    if (!F(truth)(a))
        return b.re > 0 ? F(make)(0, 0) : F(make)(NAN, NAN);
    if (b.im != 0 || !(fabs(b.re) < 100) || b.re != trunc(b.re))
        return F(exp)(F(multiply)(b, F(log)(a)));

    T result = a;
    for (int left = (int)fabs(b.re) - 1; left; left >>= 1, a = F(multiply)(a, a))
        if (left & 1)
            result = F(multiply)(result, a);
    return b.re < 0 ? F(divide)(F(make)(1, 0), result) : result;
}

INLINE R F(times_cosh)(R factor, R x)
{
    return fabs(x) > EXP_LIMIT ? F(times_exp)(factor / 2, fabs(x)) : factor * cosh(x);
}

INLINE R F(times_sinh)(R factor, R x)
{
    return fabs(x) > EXP_LIMIT ? F(times_cosh)(x < 0 ? -factor : factor, x) : factor * sinh(x);
}

INLINE T F(sinh)(T z)
{
    if (!IS_FINITE(z.im) && (z.re == 0 || IS_INF(z.re)))
        return F(make)(fabs(z.re), NAN);
    return F(make)(F(times_sinh)(cos(z.im), z.re),
                   z.im == 0 ? z.im : F(times_cosh)(sin(z.im), z.re));
}

INLINE T F(cosh)(T z)
{
    if (!IS_FINITE(z.im) && (z.re == 0 || IS_INF(z.re)))
        return z.re == 0 ? F(make)(NAN, 0) : F(make)(INFINITY, NAN);
    return F(make)(F(times_cosh)(cos(z.im), z.re),
                   z.im == 0 ? z.im * copysign((R)1, z.re) : F(times_sinh)(sin(z.im), z.re));
}

INLINE T F(tanh)(T z)
{
    if (!IS_FINITE(z.im))
        return IS_INF(z.re) ? F(make)(copysign((R)1, z.re), copysign((R)0, z.im))
                            : F(make)(z.re == 0 ? z.re : NAN, NAN);
    const R sine = sin(z.im), cosine = cos(z.im);
    if (fabs(z.re) > 22)
        return F(make)(copysign((R)1, z.re), 4 * sine * cosine * exp(-2 * fabs(z.re)));
    const R grown = sinh(z.re), divisor = grown * grown + cosine * cosine;
    return F(make)(grown * cosh(z.re) / divisor, z.im == 0 ? z.im : sine * cosine / divisor);
}

INLINE T F(sin)(T z)
{
    const T w = F(over_i)(F(sinh)(F(times_i)(z)));
    return F(make)(w.re, IS_FINITE(z.re) ? w.im : fabs(w.im));
}

INLINE T F(cos)(T z)
{
    return F(cosh)(F(times_i)(z));
}

INLINE T F(tan)(T z)
{
    return F(over_i)(F(tanh)(F(times_i)(z)));
}

/* Out here, 1 is lost beside z. NaNs take the same road. */
INLINE bool F(is_far)(T z)
{
    return !(fabs(z.re) < 0x1p30f && fabs(z.im) < 0x1p30f);
}

INLINE T F(arccos)(T z)
{
    if (F(is_far)(z))
        return F(make)(z.re == 0 ? (R)PI / 2 : atan2(fabs(z.im), z.re),
                       copysign(F(log_size)(z) + (R)LN2, z.im != z.im ? (R)-1 : -z.im));
    const T below = F(sqrt)(F(make)(1 - z.re, -z.im)), above = F(sqrt)(F(make)(1 + z.re, z.im));
    return F(make)(2 * atan2(below.re, above.re), asinh(above.re * below.im - above.im * below.re));
}

INLINE T F(arcsin)(T z)
{
    if (F(is_far)(z))
        return F(make)(z.re == 0 ? z.re : atan2(z.re, fabs(z.im)),
                       copysign(F(log_size)(z) + (R)LN2, z.im));
    const T below = F(sqrt)(F(make)(1 - z.re, -z.im)), above = F(sqrt)(F(make)(1 + z.re, z.im));
    return F(make)(atan2(z.re, below.re * above.re - below.im * above.im),
                   asinh(below.re * above.im - below.im * above.re));
}

INLINE T F(arccosh)(T z)
{
    const T w = F(arccos)(z);
    return F(make)(fabs(w.im), z.im != z.im ? w.re : copysign(w.re, z.im));
}

INLINE T F(arcsinh)(T z)
{
    return F(over_i)(F(arcsin)(F(times_i)(z)));
}

INLINE T F(arctanh)(T z)
{
    const R x = fabs(z.re), y = z.im, quarter_turn = y != y ? y : copysign((R)PI / 2, y);
    if (IS_INF(x) || IS_INF(y) || (x == 0 && y != y))
        return F(make)(copysign((R)0, z.re), quarter_turn);
    if (F(isnan)(z))
        return F(make)(NAN, NAN);
    if (F(is_far)(z)) {
        const R size = hypot(x / 2, y / 2);
        return F(make)(z.re / size / size / 4, quarter_turn - y / size / size / 4);
    }
    const R gap = hypot(1 - x, y);
    const R re = gap < 0x1p-30f ? ((R)LN2 - log(gap)) / 2 : log1p(4 * x / (gap * gap)) / 4;
    return F(make)(copysign(re, z.re),
                   atan2(2 * y, y == 0 && x == 1 ? (R)1 : (1 - x) * (1 + x) - y * y) / 2);
}

INLINE T F(arctan)(T z)
{
    return F(over_i)(F(arctanh)(F(times_i)(z)));
}

#undef HUGE_PART
#undef EXP_LIMIT
#undef RESCALING
#undef LOG_OF_RESCALING
