/* NumPy's integer functions for the type T. Division by zero gives 0, and overflow wraps. */

#define IS_MINUS_ONE(x) ((x) < 0 && (x) == (T)(-1))

INLINE T F(fmod)(T a, T b)
{
    return b == 0 || IS_MINUS_ONE(b) ? 0 : a % b;
}

INLINE T F(remainder)(T a, T b)
{
    const T rest = F(fmod)(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

INLINE T F(floor_divide)(T a, T b)
{
    if (b == 0)
        return 0;
    if (IS_MINUS_ONE(b))
        return -(U)a;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

/* NumPy converts 1.0 / a, so the reciprocal of zero is an infinity out of range. */
INLINE T F(reciprocal)(T a)
{
    if (a == 0)
        return sizeof(T) >= 4 && (T)(-1) < 0 ? (T)((U)1 << (8 * sizeof(T) - 1)) : 0;
    return a == 1 || IS_MINUS_ONE(a) ? a : 0;
}

/* The host has refused negative exponents. */
INLINE T F(power)(T a, T b)
{
    U result = 1, square = a;
    for (; b > 0; b >>= 1, square *= square)
        if (b & 1)
            result *= square;
    return result;
}

INLINE U F(magnitude)(T a)
{
    return a < 0 ? -(U)a : (U)a;
}

INLINE U F(gcd)(T a, T b)
{
    U x = F(magnitude)(a), y = F(magnitude)(b);
    while (y) {
        const U rest = x % y;
        x = y;
        y = rest;
    }
    return x;
}

INLINE T F(lcm)(T a, T b)
{
    const U divisor = F(gcd)(a, b);
    return divisor ? F(magnitude)(a) / divisor * F(magnitude)(b) : 0;
}

INLINE T F(left_shift)(T a, T b)
{
    return (U)b < 8 * sizeof(T) ? (U)a << b : 0;
}

INLINE T F(right_shift)(T a, T b)
{
    return (U)b < 8 * sizeof(T) ? a >> b : a < 0 ? -1 : 0;
}

INLINE int F(bitwise_count)(T a)
{
    return popcount((u64)F(magnitude)(a));
}

#undef IS_MINUS_ONE
