/* The entry of a user's kernel. The text before it defines:
 *   GMK_NDIM, GMK_WORDS, GMK_WIDE
 *   GMK_HANDLES(X)    X(number) for each matrix
 *   GMK_UNPACK        statements that make the arguments from the handles and the words
 *   GMK_CALL(at)      the call of the body, for the indices at[0], at[1] and so on */

typedef struct {
    gm_custom_head head;
    i64 words[GMK_WORDS + 1];
} gmk_params;

#if GMK_WIDE
typedef u64 gmk_index;
#define GMK_DIVIDE(n, divider) ((n) / (u64)(divider).length)
#else
typedef u32 gmk_index;
#define GMK_DIVIDE QUOTIENT
#endif

/* Takes an axis off the flat index in at[0], if the loop has that axis. */
#define GMK_PEEL(axis)                                                     \
    if (GMK_NDIM > axis) {                                                 \
        const gmk_index rest = GMK_DIVIDE(at[0], p.head.axes[axis - 1]);   \
        at[axis] = at[0] - rest * (gmk_index)p.head.axes[axis - 1].length; \
        at[0] = rest;                                                      \
    }

#define GMK_RUN(flat)             \
    {                             \
        gmk_index at[3] = {flat}; \
        GMK_PEEL(2)               \
        GMK_PEEL(1)               \
        GMK_CALL(at);             \
    }

#ifdef KERNEL

#define GMK_PARAMETER(k) GLOBAL char *memory##k,

KERNEL(GM_GROUP_THREADS) gm_custom(GMK_HANDLES(GMK_PARAMETER) const gmk_params p)
{
    begin_kernel();
    GMK_UNPACK
    const gmk_index first = group_id() * (gmk_index)p.head.span;
    const gmk_index end = MIN(first + (gmk_index)p.head.span, (gmk_index)p.head.count);
    _Pragma("unroll 1") for (gmk_index flat = first + thread_id(); flat < end;
                             flat += GM_GROUP_THREADS) GMK_RUN(flat)
}

#else

#define GMK_VARIABLE(k) char *memory##k = handles[k];

void gm_custom(char *const *handles, const gmk_params *params, i64 group)
{
    const gmk_params p = *params;
    GMK_HANDLES(GMK_VARIABLE)
    GMK_UNPACK
    const i64 first = group * p.head.span, end = MIN(first + p.head.span, p.head.count);
    for (i64 flat = first; flat < end; flat++)
        GMK_RUN((gmk_index)flat)
}

#endif

/* The user's own text follows, and may have its own uses for these names. */
#undef ALIGNED
#undef AT
#undef CALLED
#undef COMPARE
#undef GLOBAL
#undef IS_FINITE
#undef IS_INF
#undef KERNEL
#undef LN2
#undef LOCAL
#undef MAX
#undef MIN
#undef PACK
#undef PI
#undef QUOTIENT
#undef RAW
#undef SCALAR
#undef SHARED
#undef UNROLL
