/* The reduction kernel. The first KEPT axes pick a result, and the others are reduced.
 *
 * A long reduction runs in two stages: the first (PARTIAL) stores a state for each split, and the
 * second (MERGING) reduces those states. Besides what access.cl lists, the generated text defines:
 *   one of FOLD, COMPENSATED_SUM and POSITION_OF_BEST
 *   KEPT, PARTIAL, MERGING, COMPLEX, IN_ORDER
 *   value, part               the accumulator's type, and that of its parts if it is complex
 *   ITEM, POSITION            what COMPUTE yields
 *   finish(value)             the conversion to the result's type
 *   the operations that the method uses */

#if FOLD

typedef value state;
#define START(identity) (identity)
#define ABSORB(s, exists) combine(s, (exists) ? ITEM : identity)
#define merge combine
#define CONCLUDE(s, divisor) finish(s)

#elif COMPENSATED_SUM

typedef struct {
    value sum, error;
} state;

INLINE state start(value zero)
{
    const state s = {zero, zero};
    return s;
}

/* Knuth's two-sum finds what the addition rounded away. */
INLINE state absorb(state s, value item)
{
    const value sum = plus(s.sum, item), taken = minus(sum, s.sum);
    s.error = plus(s.error, plus(minus(s.sum, minus(sum, taken)), minus(item, taken)));
    s.sum = sum;
    return s;
}

INLINE state merge(state s, state other)
{
    s.error = plus(s.error, other.error);
    return absorb(s, other.sum);
}

INLINE value conclude(state s, part divisor)
{
    value total = is_finite(s.error) ? plus(s.sum, s.error) : s.sum;
    if (divisor != 1) {
#if COMPLEX
        total.re /= divisor;
        total.im /= divisor;
#else
        total /= divisor;
#endif
    }
    return total;
}

#define START start
#define ABSORB(s, exists) absorb(s, (exists) ? ITEM : identity)
#define CONCLUDE(s, divisor) finish(conclude(s, divisor))

#else /* POSITION_OF_BEST */

typedef struct {
    value best;
    index position;
} state;

INLINE state candidate(value best, index position)
{
    const state s = {best, position};
    return s;
}

/* A NaN beats every number, and the earlier of two equals wins. */
INLINE state merge(state s, state other)
{
    const bool ours_nan = is_nan(s.best), theirs_nan = is_nan(other.best);
    const bool tied = is_same(s.best, other.best) | (ours_nan & theirs_nan);
    const bool beaten = !ours_nan & (theirs_nan | combine(other.best, s.best));
    return beaten | (tied & (other.position < s.position)) ? other : s;
}

/* Where a thread meets its items in the order of their positions, only a better one counts. */
INLINE state absorb(state s, value item, index position)
{
#if IN_ORDER
    return !is_nan(s.best) & (is_nan(item) | combine(item, s.best)) ? candidate(item, position) : s;
#else
    return merge(s, candidate(item, position));
#endif
}

/* If no item beats the identity, they all equal it, and the first wins. */
#define NOWHERE (~(index)0)
#define START(identity) candidate(identity, NOWHERE)
#define ABSORB(s, exists) \
    absorb(s, (exists) ? ITEM : identity, (exists) ? (index)POSITION : NOWHERE)
#define CONCLUDE(s, divisor) ((s).position == NOWHERE ? 0 : (i64)(s).position)

#endif

/* Lanes along a kept axis are separate results; along a reduced one they feed the same result. */
#define RESULTS (LANE_AXIS < KEPT ? LANES : 1)

#if PARTIAL
#define OUTCOME(s) (s)
#else
#define OUTCOME(s) CONCLUDE(s, divisor)
#endif

/* With a branch for each item, the compiler would move each load down to it, and wait for each. */
#define ABSORB_ALL(exists)                                                       \
    {                                                                            \
        UNROLL                                                                   \
        for (int row = 0; row < ROWS; row++) {                                   \
            UNROLL                                                               \
            for (int lane = 0; lane < LANES; lane++) {                           \
                COMPUTE(row, lane)                                               \
                states[lane % RESULTS] = ABSORB(states[lane % RESULTS], exists); \
            }                                                                    \
        }                                                                        \
    }

#define SET_OUTCOME(k, type, bytes, access) x##k[0].at[lane] = OUTCOME(states[lane]);
#define STORE_OUTCOME(k, type, bytes, access) \
    memory##k += split * p.head.split_stride; \
    access(WRITE, k, type, bytes, 1)

/* These are dealt out as one load of four groups for each processor, which must all fit. */
#if PARTIAL && (LANES == 2 || LANES == 4)
CROWDED_KERNEL(GM_GROUP_THREADS, 4)
#else
KERNEL(GM_GROUP_THREADS)
#endif
gm_reduce(HANDLES const params p)
{
    begin_kernel();
    SHARED state shared[RESULTS][GM_GROUP_THREADS];
    SCALAR(value, identity, p.head.identity[0], p.head.identity[1]);
    SCALAR(part, divisor, p.head.divisor, 0);

    /* Neighbouring threads take neighbouring memory, whichever kind of axis that is. */
    const int thread = thread_id(), outputs = p.head.output_threads, team = p.head.item_threads;
    const int major = QUOTIENT((u32)thread, p.head.neighbours),
              minor = thread - major * (int)p.head.neighbours.length;
    const int slot = LANE_AXIS < KEPT ? minor : major, rank = LANE_AXIS < KEPT ? major : minor;
    const int teammate_step = LANE_AXIS < KEPT ? outputs : 1;

    const u32 split = QUOTIENT(group_id(), p.head.tiles);
    const index output = (index)(group_id() - split * (u32)p.head.tiles.length) * outputs + slot;
    const bool works = output < (index)p.head.outputs && slot < outputs && rank < team;

    index at[ROWS][NDIM];
    int lanes[ROWS];
    UNROLL
    for (int row = 0; row < ROWS; row++) {
        LOCATE(at[row], output, 0, KEPT - 1)
        at[row][KEPT - 1] *= RESULTS;
    }
    const int results = LANE_AXIS < KEPT ? LANES_FROM(at[0][KEPT - 1]) : 1;

    state states[RESULTS];
    UNROLL
    for (int lane = 0; lane < RESULTS; lane++)
        states[lane] = START(identity);

    const index begin = split * (index)p.head.span;
    const index end = works ? MIN(begin + (index)p.head.span, (index)p.head.items) : 0;
    _Pragma("unroll 1") for (index first = begin + rank; first < end; first += ROWS * team)
    {
        UNROLL
        for (int row = 0; row < ROWS; row++) {
            const index item = first + row * team;
            LOCATE(at[row], item, KEPT, NDIM - 1)
            at[row][NDIM - 1] *= LANES / RESULTS;
            lanes[row] = item >= end        ? 0
                         : LANE_AXIS < KEPT ? results
                                            : LANES_FROM(at[row][NDIM - 1]);
        }
        INPUTS(DECLARE)
        INPUTS(LOAD)
#if MERGING
        UNROLL
        for (int row = 0; row < ROWS; row++)
            states[0] = merge(states[0], lanes[row] > 0 ? x0[row].at[0] : START(identity));
#else
        int present = 0;
        UNROLL
        for (int row = 0; row < ROWS; row++)
            present += lanes[row];
        /* With items this small, asking each whether it exists would cost more than its load. */
        if (LANES > 4 && present == ROWS * LANES)
            ABSORB_ALL(true)
        else
            ABSORB_ALL(lane < lanes[row])
#endif
    }

    /* A tree over each team, whose shape depends on nothing but the team's size. */
    for (int left = team; left > 1;) {
        const int kept = (left + 1) / 2;
        UNROLL
        for (int lane = 0; lane < RESULTS; lane++)
            if (rank >= kept && rank < left)
                shared[lane][thread] = states[lane];
        group_barrier();
        UNROLL
        for (int lane = 0; lane < RESULTS; lane++)
            if (works && rank + kept < left)
                states[lane] = merge(states[lane], shared[lane][thread + kept * teammate_step]);
        left = kept;
    }

    if (works && rank == 0) {
        UNROLL
        for (int axis = KEPT; axis < NDIM; axis++)
            at[0][axis] = 0;
        lanes[0] = results;
        OUTPUTS(DECLARE)
        UNROLL
        for (int lane = 0; lane < RESULTS; lane++) {
            OUTPUTS(SET_OUTCOME)
        }
        OUTPUTS(STORE_OUTCOME)
    }
}
