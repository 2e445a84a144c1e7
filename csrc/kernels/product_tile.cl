/* One group's share of a product, in ordinary arithmetic.
 *
 * The threads form SLICES teams of TY by TX. Each team takes every SLICES-th pack of depth, and
 * each thread keeps TM by TN sums in registers. With LISTED, the tile's rows are those that `rows`
 * names, and a nonzero in `skipped` keeps that column from being stored. */

#define RUN MIN(TM, 4) /* a thread's rows and columns come in runs that one load can fetch */
#define PAD (16 / sizeof(number))
#define STEPS MIN(BK / SLICES, TM * TN > 16 ? 16 : 4)
#define DECLARE_TILE(name) SHARED tile_memory name
#define GROUP_KERNEL CROWDED_KERNEL(GM_GROUP_THREADS, RESIDENT_GROUPS)

#if LISTED
#define LIST_PARAMETERS , GLOBAL const i32 *rows, GLOBAL const i32 *skipped
#define ROW(i) ((i64)rows[i])
#define SKIPPED(column) (skipped && skipped[column] == GM_REPAIRED)
#else
#define LISTED 0
#define LIST_PARAMETERS
#define ROW(i) (i)
#define SKIPPED(column) 0
#endif

typedef struct ALIGNED(MIN(16, RUN * sizeof(number))) {
    number at[RUN];
} run;

typedef union ALIGNED(16) {
    struct {
        number a[BK][BM + PAD], b[BK][BN + PAD];
    } inputs;
    number sums[SLICES][TY][BN];
} tile_memory;

/* A block is fetched as ACROSS packs along the way that it is loaded, and so many of those along
 * the other way. A thread keeps its place in the first way, and takes every STEP-th in the other.
 */
#define ACROSS(lines, along_depth) (((along_depth) ? BK : (lines)) / PACK_ITEMS)
#define STEP(lines, along_depth) (GM_GROUP_THREADS / ACROSS(lines, along_depth))
#define PACKS(lines) ((lines) * BK / PACK_ITEMS)
#define PACKS_EACH(lines) ((PACKS(lines) + GM_GROUP_THREADS - 1) / GM_GROUP_THREADS)

/* Runs the statement for each of this thread's packs, which starts at `line` and `deep`. */
#define EACH_PACK(x, lines, along_depth, ...)                                           \
    UNROLL                                                                              \
    for (int i = 0; i < PACKS_EACH(lines); i++) {                                       \
        const int line = x##_line + ((along_depth) ? i * STEP(lines, along_depth) : 0); \
        const int deep = x##_deep + ((along_depth) ? 0 : i * STEP(lines, along_depth)); \
        if (PACKS(lines) >= GM_GROUP_THREADS || thread < PACKS(lines)) {                \
            __VA_ARGS__                                                                 \
        }                                                                               \
    }

/* Moves the pointer x to this thread's first pack. Along the depth a warp takes at most eight
 * packs of each line, which ROW_OF spreads over all banks. Listed lines are looked up at each load.
 */
#define AIM(x, lines, along_depth, first, is_listed)                                               \
    const int x##_warps = (along_depth) ? MAX(ACROSS(lines, along_depth) / 8, 1) : 1;              \
    const int x##_width = ACROSS(lines, along_depth) / x##_warps;                                  \
    const int x##_minor = (thread % x##_width + thread / 32 % x##_warps * x##_width) * PACK_ITEMS; \
    const int x##_major =                                                                          \
        x##_warps > 1 ? thread / 8 % 4 + thread / 32 / x##_warps * 4 : thread / x##_width;         \
    const int x##_line = (along_depth) ? x##_major : x##_minor;                                    \
    const int x##_deep = (along_depth) ? x##_minor : x##_major;                                    \
    const i64 x##_step =                                                                           \
        STEP(lines, along_depth) * ((along_depth) ? p.x.line_stride : p.x.depth_stride);           \
    x += ((is_listed) ? 0 : (first) + x##_line) * p.x.line_stride + x##_deep * p.x.depth_stride;   \
    pack next_##x[PACKS_EACH(lines)] = {0};

#define ADDRESS(x, is_listed) \
    (x + ((is_listed) ? ROW(first_row + line) * p.x.line_stride : i * x##_step))

/* Depth past the end must be zeros. Lines past the end feed only sums that are never stored. */
#define FETCH(x, lines, along_depth, present, is_listed)                                   \
    if (p.x.packed &&                                                                      \
        ((along_depth) ? x##_deep != ahead / PACK_ITEMS * PACK_ITEMS || x##_deep == ahead  \
                       : x##_line + PACK_ITEMS <= (present))) {                            \
        EACH_PACK(x, lines, along_depth, const pack nothing = {0};                         \
                  next_##x[i].raw = line < (present) && deep < ahead                       \
                                        ? AT(const RAW(PACK_BYTES), ADDRESS(x, is_listed)) \
                                        : nothing.raw;)                                    \
    } else if (x##_line < (present)) {                                                     \
        EACH_PACK(                                                                         \
            x, lines, along_depth, UNROLL for (int j = 0; j < PACK_ITEMS; j++) {           \
                const item nothing = {0};                                                  \
                const i64 stride = (along_depth) ? p.x.depth_stride : p.x.line_stride;     \
                const bool exists = deep + ((along_depth) ? j : 0) < ahead &&              \
                                    line + ((along_depth) ? 0 : j) < (present);            \
                next_##x[i].at[j] =                                                        \
                    exists ? AT(const item, ADDRESS(x, is_listed) + j * stride) : nothing; \
            })                                                                             \
    }                                                                                      \
    x += BK * p.x.depth_stride;

/* In shared memory, the first items of all packs come first, then the second ones, and so on. */
#define ROW_OF(deep) ((deep) % PACK_ITEMS * (BK / PACK_ITEMS) + (deep) / PACK_ITEMS)

#define STAGE(x, lines, along_depth)                                                             \
    EACH_PACK(x, lines, along_depth,                                                             \
              UNROLL for (int j = 0; j < PACK_ITEMS; j++)                                        \
                  tile->inputs.x[(along_depth) ? j * (BK / PACK_ITEMS) + deep / PACK_ITEMS       \
                                               : ROW_OF(deep)][line + ((along_depth) ? 0 : j)] = \
                  widen(next_##x[i].at[j]);)

/* Where a thread's i-th row or column lies in the tile. */
#define SPREAD(i, thread, threads) ((i) / RUN * RUN * (threads) + (thread) * RUN + (i) % RUN)

/* a and b point at the depth to start from, and c at the matrix. Every thread must call this. */
INLINE void multiply_tile(LOCAL tile_memory *tile, GLOBAL const char *a, GLOBAL const char *b,
                          GLOBAL char *c, const gm_product_params p, i64 first_row, int height,
                          i64 first_column, i64 depth LIST_PARAMETERS)
{
    const int thread = thread_id(), tx = thread % TX, ty = thread / TX % TY,
              slice = thread / (TX * TY);
    const int width = (int)MIN(p.b.lines - first_column, BN);

    number sums[TM][TN];
    UNROLL
    for (int i = 0; i < TM * TN; i++)
        sums[i / TN][i % TN] = zero();

    /* Each round fetches one block into registers while it multiplies the block before. */
    AIM(a, BM, A_ALONG_DEPTH, first_row, LISTED)
    AIM(b, BN, B_ALONG_DEPTH, first_column, 0)
    int ahead = (int)MIN(depth, BK);
    FETCH(a, BM, A_ALONG_DEPTH, height, LISTED)
    FETCH(b, BN, B_ALONG_DEPTH, width, 0)
    while (depth > 0) {
        STAGE(a, BM, A_ALONG_DEPTH)
        STAGE(b, BN, B_ALONG_DEPTH)
        group_barrier();
        const int staged = ahead;
        depth -= BK;
        if (depth > 0) {
            ahead = (int)MIN(depth, BK);
            FETCH(a, BM, A_ALONG_DEPTH, height, LISTED)
            FETCH(b, BN, B_ALONG_DEPTH, width, 0)
        }

        /* Summing each block apart first cuts the rounding error, where registers allow it. */
#if BOOLEAN || INTEGER || TM * TN > 16
#define block sums
#else
        number block[TM][TN];
        UNROLL
        for (int i = 0; i < TM * TN; i++)
            block[i / TN][i % TN] = zero();
#endif
        for (int start = 0; start < (STEPS * SLICES == BK ? 1 : staged); start += STEPS * SLICES) {
            UNROLL
            for (int step = 0; step < STEPS; step++) {
                const int deep = step % PACK_ITEMS * (BK / PACK_ITEMS) + start / PACK_ITEMS +
                                 step / PACK_ITEMS * SLICES + slice;
                run from_a[TM / RUN], from_b[TN / RUN];
                UNROLL
                for (int i = 0; i < TM; i += RUN)
                    from_a[i / RUN] = *(LOCAL run *)&tile->inputs.a[deep][SPREAD(i, ty, TY)];
                UNROLL
                for (int j = 0; j < TN; j += RUN)
                    from_b[j / RUN] = *(LOCAL run *)&tile->inputs.b[deep][SPREAD(j, tx, TX)];
                UNROLL
                for (int i = 0; i < TM; i++) {
                    UNROLL
                    for (int j = 0; j < TN; j++)
                        block[i][j] = multiply_add(block[i][j], from_a[i / RUN].at[i % RUN],
                                                   from_b[j / RUN].at[j % RUN]);
                }
            }
        }
#ifndef block
        UNROLL
        for (int i = 0; i < TM * TN; i++)
            sums[i / TN][i % TN] = plus(sums[i / TN][i % TN], block[i / TN][i % TN]);
#endif
        group_barrier();
    }

    c += first_column * p.c.column_stride;
    UNROLL
    for (int i = 0; i < TM; i++) {
#if SLICES > 1
        /* The teams' sums meet in shared memory, one row of each thread at a time. */
        UNROLL
        for (int j = 0; j < TN; j++)
            tile->sums[slice][ty][SPREAD(j, tx, TX)] = sums[i][j];
        group_barrier();
        for (int entry = thread; entry < TY * BN; entry += GM_GROUP_THREADS) {
            const int owner = entry / BN, column = entry % BN, row = SPREAD(i, owner, TY);
            number sum = tile->sums[0][owner][column];
            UNROLL
            for (int team = 1; team < SLICES; team++)
                sum = plus(sum, tile->sums[team][owner][column]);
            if (row < height && column < width && !SKIPPED(first_column + column))
                store(c + ROW(first_row + row) * p.c.row_stride + column * p.c.column_stride, sum,
                      p.c);
        }
        group_barrier();
#else
        const int row = SPREAD(i, ty, TY);
        UNROLL
        for (int j = 0; j < TN; j += PACK_ITEMS) {
            const int column = SPREAD(j, tx, TX);
            store_pack(c + (first_row + row) * p.c.row_stride + column * p.c.column_stride,
                       sums[i] + j, row < height ? width - column : 0, p.c);
        }
#endif
    }
}
