/* The arithmetic of a matrix product. The generated text defines the stored type `item`, the type
 * `number` that sums are kept in, and one of BOOLEAN, INTEGER, HALF, REAL and COMPLEX. */

#if HALF
#define widen f16_to_f32
#define narrow f32_to_f16
#elif BOOLEAN
#define widen(x) ((number)((x) != 0))
#define narrow(x) ((item)(x))
#elif INTEGER
#define widen(x) ((number)(x))
#define narrow(x) ((item)(x))
#else
#define widen(x) (x)
#define narrow(x) (x)
#endif

/* sum + a * b */
INLINE number multiply_add(number sum, number a, number b)
{
#if BOOLEAN
    return sum | (a & b);
#elif INTEGER
    return sum + a * b;
#elif COMPLEX
    sum.re = fma(a.re, b.re, fma(-a.im, b.im, sum.re));
    sum.im = fma(a.re, b.im, fma(a.im, b.re, sum.im));
    return sum;
#else
    return fma(a, b, sum);
#endif
}

INLINE number plus(number a, number b)
{
#if BOOLEAN
    return a | b;
#elif COMPLEX
    a.re += b.re;
    a.im += b.im;
    return a;
#else
    return a + b;
#endif
}

INLINE number zero(void)
{
    const number nothing = {0};
    return nothing;
}

/* alpha * sum + beta * what `address` holds, which is read only if beta is not zero. */
INLINE item blend(number sum, GLOBAL const char *address, const gm_result_params c)
{
    SCALAR(number, alpha, c.alpha[0], c.alpha[1]);
    SCALAR(number, beta, c.beta[0], c.beta[1]);
    if (c.scales)
        sum = multiply_add(zero(), alpha, sum);
    if (c.accumulates)
        sum = multiply_add(sum, beta, widen(AT(const item, address)));
    return narrow(sum);
}

/* Takes the last coordinate off a flat index below 2^31. */
INLINE u32 take(u32 *index, const gm_divider divider)
{
    const u32 quotient = QUOTIENT(*index, divider), rest = *index - quotient * (u32)divider.length;
    *index = quotient;
    return rest;
}
