/* The elementwise kernel. With TILED, a group covers a square of the last two axes, so that
 * operands in either order are read in whole cache sectors. */

#if PUTS_LAST
/* Whether no later thread has this place. All of them call it for each row in turn, and what one
 * row stores is in memory before the next one's stores begin. */
INLINE bool is_last(LOCAL i64 *places, const i64 place)
{
    memory_barrier();
    places[thread_id()] = place;
    group_barrier();
    int repeats = 0;
    for (int later = thread_id() + 1; later < GM_GROUP_THREADS; later++)
        repeats += places[later] == place;
    return !repeats;
}

#define PUT_LAST(MOVE, k, type, mask, value, offset)                                       \
    if (is_last(places, lane < lanes[row] && (mask) ? x##k[row].at[lane] + (offset) : -1)) \
    PUT(MOVE, k, type, mask, value, offset)
#endif

KERNEL(GM_GROUP_THREADS) gm_map(HANDLES const params p)
{
    begin_kernel();
    const int thread = thread_id();
    index at[ROWS][NDIM];
    int lanes[ROWS];
#if PUTS_LAST
    SHARED i64 places[GM_GROUP_THREADS];
#endif

    UNROLL
    for (int row = 0; row < ROWS; row++) {
#if TILED
        /* A warp covers 8 by 4 patches. */
        const int across = thread % 8 + thread / 32 % 2 * 8,
                  down = thread / 8 % 4 + thread / 64 * 4;
        LOCATE(at[row], (index)group_id(), 0, NDIM - 1)
        at[row][NDIM - 2] = (at[row][NDIM - 2] * GM_MAP_TILE + down) * ROWS + row;
        at[row][NDIM - 1] = (at[row][NDIM - 1] * GM_MAP_TILE + across) * LANES;
        const bool exists = at[row][NDIM - 2] < (index)p.head.row_extent;
#else
        const index patch = ((index)group_id() * ROWS + row) * GM_GROUP_THREADS + thread;
        LOCATE(at[row], patch, 0, NDIM - 1)
        at[row][NDIM - 1] *= LANES;
        const bool exists = patch < (index)p.head.patches;
#endif
        lanes[row] = exists ? LANES_FROM(at[row][NDIM - 1]) : 0;
    }

    /* Every load comes before any store, so that they are all in flight together. */
    INPUTS(DECLARE)
    OUTPUTS(DECLARE)
    INPUTS(LOAD)
    UNROLL
    for (int row = 0; row < ROWS; row++) {
        UNROLL
        for (int lane = 0; lane < LANES; lane++) {
            COMPUTE(row, lane)
        }
    }
    OUTPUTS(STORE)
}
