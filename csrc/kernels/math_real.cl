/* NumPy's real functions for the type T, whose items are stored in BITS bits. */

INLINE T F(sign)(T a)
{
    return a > 0 ? 1 : a < 0 ? -1 : a == 0 ? 0 : a;
}

INLINE T F(heaviside)(T a, T at_zero)
{
    return a > 0 ? 1 : a < 0 ? 0 : a == 0 ? at_zero : a;
}

typedef struct {
    T quotient, rest;
} F(division);

/* Dividing what is left gives nearly a whole number, which NumPy then rounds in this way. */
CALLED F(division) F(divide_slowly)(T a, T b)
{
    const T rest = fmod(a, b);
    T quotient = (a - rest) / b;
    if (rest != 0 && (rest < 0) != (b < 0))
        quotient -= 1;
    const T whole = floor(quotient);
    const F(division) result = {b == 0          ? a / b
                                : quotient == 0 ? copysign((T)0, a / b)
                                                : whole + (quotient - whole > (T)0.5f),
                                rest == 0               ? copysign((T)0, b)
                                : (rest < 0) != (b < 0) ? rest + b
                                                        : rest};
    return result;
}

/* Python's divmod, whose rest takes the sign of the divisor. Rounding a / b down is right unless
 * the quotient has itself been rounded up to a whole number, or is too large to have a fraction. */
INLINE F(division) F(divide_whole)(T a, T b)
{
    const T quotient = floor(a / b), rest = fma(-quotient, b, a);
    const F(division) result = {quotient, copysign(rest, b)};
    const bool is_right = fabs(quotient) < (BITS == 64 ? 0x1p49f : 0x1p20f) &&
                          fabs(rest) < fabs(b) && (rest == 0 || (rest < 0) == (b < 0));
    return is_right ? result : F(divide_slowly)(a, b);
}

INLINE T F(logaddexp)(T a, T b)
{
    return a == b ? a + (T)LN2 : (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

INLINE T F(logaddexp2)(T a, T b)
{
    return a == b ? a + 1 : (a > b ? a : b) + (T)LOG2_E * log1p(exp2(-fabs(a - b)));
}

INLINE T F(nextafter)(T a, T b)
{
#if BITS == 16
    if (a != a || b != b)
        return a + b;
    if (a == b)
        return a;
    if (a == 0)
        return copysign(0x1p-24f, b);
    return f16_to_f32(f32_to_f16(a) + ((a < b) == (a > 0) ? 1 : -1));
#else
    return nextafter(a, b);
#endif
}

/* NumPy steps away from zero, except in float16, where it always steps up. */
INLINE T F(spacing)(T a)
{
    return IS_INF(a) ? NAN : F(nextafter)(a, BITS > 16 && a < 0 ? -INFINITY : INFINITY) - a;
}

INLINE T F(ldexp)(T a, i64 exponent)
{
    return ldexp(a, (int)MAX(MIN(exponent, 4096), -4096));
}

INLINE T F(fraction)(T a)
{
    return copysign(IS_INF(a) ? (T)0 : a - trunc(a), a);
}

INLINE T F(mantissa)(T a)
{
    int exponent;
    return IS_FINITE(a) ? frexp(a, &exponent) : a;
}

INLINE int F(exponent)(T a)
{
    int exponent;
    frexp(a, &exponent);
    return IS_FINITE(a) ? exponent : 0;
}
