/* One group's share of a float16 or float64 product, on Hopper's tensor cores.
 *
 * The warps form SLICES teams, which take turns along the depth. A warp multiplies fragments of
 * 16 lines, DEEP deep, and each of its threads keeps TM by TN sums. The CLUSTER groups
 * of one cluster take a split of k each, and add up their sums in each other's shared memory. */

#define DEEP (sizeof(item) == 2 ? 16 : 8)
#define PAD (DEEP / 2) /* puts the rows of a fragment in different banks */
#define WARPS_DOWN (TY / 8)
#define WARPS_ACROSS (TX / 4)

#if CLUSTER > 1
#define GROUP_KERNEL \
    CROWDED_KERNEL(GM_GROUP_THREADS, RESIDENT_GROUPS) __cluster_dims__(CLUSTER, 1, 1)
#else
#define GROUP_KERNEL CROWDED_KERNEL(GM_GROUP_THREADS, RESIDENT_GROUPS)
#endif

/* Its rows run the way that they do in memory. */
template <int LINES, bool ALONG_DEPTH> struct block {
    item items[ALONG_DEPTH ? LINES : BK][(ALONG_DEPTH ? BK : LINES) + PAD];

    __forceinline__ item *at(int line, int deep)
    {
        return ALONG_DEPTH ? &items[line][deep] : &items[deep][line];
    }
};

struct stage {
    block<BM, A_ALONG_DEPTH> a;
    block<BN, B_ALONG_DEPTH> b;
};

enum { STAGES = MIN(GM_TENSOR_SHARED_BYTES / sizeof(stage), 6) };

union tile_memory {
    stage ring[STAGES];
    number sums[SLICES][BM][BN + 8];
};

static_assert(STAGES >= 2 && sizeof(tile_memory) <= GM_TENSOR_SHARED_BYTES);
extern __shared__ raw16 shared[];
#define DECLARE_TILE(name) tile_memory &name = *(tile_memory *)shared

/* Starts a copy of the first `present` bytes, with zeros for the others. */
template <int BYTES> INLINE void start_copy(void *to, const char *from, int present)
{
#define COPY(cache)                                                                             \
    asm volatile("cp.async." cache                                                              \
                 ".shared.global [%0], [%1], %2, %3;" ::"r"((u32)__cvta_generic_to_shared(to)), \
                 "l"(from), "n"(BYTES), "r"(present)                                            \
                 : "memory")
    if constexpr (BYTES == 16)
        COPY("cg");
    else
        COPY("ca");
}

/* Starts to fill a block with `lines` lines, `depth` deep. Past that depth there must be zeros.
 * Lines past the end feed only sums that are never stored. */
template <int LINES, bool ALONG_DEPTH>
INLINE void fetch(block<LINES, ALONG_DEPTH> &to, const char *from, const gm_factor_params &factor,
                  int lines, int depth)
{
    constexpr int ROWS = ALONG_DEPTH ? LINES : BK, ACROSS = (ALONG_DEPTH ? BK : LINES) / PACK_ITEMS,
                  STEP = GM_GROUP_THREADS / ACROSS;
    const i64 row_stride = ALONG_DEPTH ? factor.line_stride : factor.depth_stride,
              item_stride = ALONG_DEPTH ? factor.depth_stride : factor.line_stride;
    const int top = thread_id() / ACROSS, column = thread_id() % ACROSS * PACK_ITEMS;
    const int rows = ALONG_DEPTH ? lines : depth,
              items = MIN(MAX((ALONG_DEPTH ? depth : lines) - column, 0), PACK_ITEMS);
    if (top >= ROWS || !(ALONG_DEPTH ? top < lines : items))
        return;
    from += top * row_stride + column * item_stride;

#define EACH_PACK(...)                                         \
    UNROLL                                                     \
    for (int i = 0; i < MAX(ROWS / STEP, 1); i++) {            \
        item *place = &to.items[top + i * STEP][column];       \
        const char *source = from + i * STEP * row_stride;     \
        const int present = top + i * STEP < rows ? items : 0; \
        __VA_ARGS__                                            \
    }
    if (factor.packed) {
        EACH_PACK(start_copy<16>(place, source, present * sizeof(item));)
    } else if (sizeof(item) == 8) {
        EACH_PACK(UNROLL for (int j = 0; j < PACK_ITEMS; j++)
                      start_copy<8>(place + j, source + j * item_stride, j < present ? 8 : 0);)
    } else { /* no copy is as narrow as a float16 */
        pack loaded[MAX(ROWS / STEP, 1)];
        EACH_PACK(UNROLL for (int j = 0; j < PACK_ITEMS; j++) loaded[i].at[j] =
                      j < present ? AT(const item, source + j * item_stride) : 0;)
        EACH_PACK(AT(raw16, place) = loaded[i].raw;)
    }
}

/* A thread's part of four quarters: the two halves of the lines, by the two halves of the depth. */
struct fragment {
#if HALF
    u32 quarters[4];
#else
    f64 quarters[4];
#endif
};

/* The instruction wants a's quarters to go through the lines first, and b's through the depth. */
template <bool IS_B, int LINES, bool ALONG_DEPTH>
INLINE fragment load_fragment(block<LINES, ALONG_DEPTH> &from, int line, int deep)
{
#define QUARTER(i, down, deeper)                   \
    from.at(line + ((i) >> IS_B & 1) * 8 + (down), \
            deep + ((i) >> !IS_B & 1) * (DEEP / 2) + (deeper))
    const int lane = thread_id() % 32;
    fragment loaded;
#if HALF
    const u32 row = __cvta_generic_to_shared(
        QUARTER(lane / 8, ALONG_DEPTH ? lane % 8 : 0, ALONG_DEPTH ? 0 : lane % 8));
#define LOAD_MATRICES(turn)                                                                      \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" turn ".shared.b16 {%0, %1, %2, %3}, [%4];"      \
                 : "=r"(loaded.quarters[0]), "=r"(loaded.quarters[1]), "=r"(loaded.quarters[2]), \
                   "=r"(loaded.quarters[3])                                                      \
                 : "r"(row)                                                                      \
                 : "memory")
    if (ALONG_DEPTH)
        LOAD_MATRICES("");
    else
        LOAD_MATRICES(".trans");
#else
    UNROLL
    for (int i = 0; i < 4; i++)
        loaded.quarters[i] = *QUARTER(i, lane / 4, lane % 4);
#endif
    return loaded;
}

#if HALF
#define INSTRUCTION "m16n8k16.row.col.f32.f16.f16.f32"
#define SUM "+f"
#define FACTOR "r"
#else
#define INSTRUCTION "m16n8k8.row.col.f64.f64.f64.f64"
#define SUM "+d"
#define FACTOR "d"
#endif

/* Adds the product of a and one half of b's lines. A thread has two sums in each of two rows. */
INLINE void multiply(number *upper, number *lower, const fragment &a, const fragment &b, int half)
{
    asm volatile("mma.sync.aligned." INSTRUCTION
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : SUM(upper[0]), SUM(upper[1]), SUM(lower[0]), SUM(lower[1])
                 : FACTOR(a.quarters[0]), FACTOR(a.quarters[1]), FACTOR(a.quarters[2]),
                   FACTOR(a.quarters[3]), FACTOR(b.quarters[2 * half]),
                   FACTOR(b.quarters[2 * half + 1]));
}

/* Adds the sums of every team and group, always in the same order. Each group stores a share. */
INLINE void store_tile(tile_memory *tile, char *c, const gm_result_params &result, int height,
                       int width)
{
    struct ALIGNED(16) run {
        number at[PACK_ITEMS];
    };
    if (SLICES > 1) {
        group_barrier();
        for (int entry = thread_id(); entry < height * BN; entry += GM_GROUP_THREADS) {
            number sum = 0;
            UNROLL
            for (int slice = 0; slice < SLICES; slice++)
                sum += tile->sums[slice][entry / BN][entry % BN];
            tile->sums[0][entry / BN][entry % BN] = sum;
        }
    }
    if (CLUSTER > 1)
        asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
    else
        group_barrier();
    for (int entry = (group_id() % CLUSTER * GM_GROUP_THREADS + thread_id()) * PACK_ITEMS;
         entry < height * BN; entry += CLUSTER * GM_GROUP_THREADS * PACK_ITEMS) {
        const int row = entry / BN, column = entry % BN;
        if (column >= width)
            continue;
        run *ours = (run *)&tile->sums[0][row][column], total = {};
        UNROLL
        for (int rank = 0; rank < CLUSTER; rank++) {
            const run part = CLUSTER > 1 ? *(run *)__cluster_map_shared_rank(ours, rank) : *ours;
            UNROLL
            for (int lane = 0; lane < PACK_ITEMS; lane++)
                total.at[lane] = rank ? total.at[lane] + part.at[lane] : part.at[lane];
        }
        store_pack(c + row * result.row_stride + column * result.column_stride, total.at,
                   width - column, result);
    }
    if (CLUSTER > 1) /* no group may leave while another can still read its sums */
        asm volatile("barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait;" ::: "memory");
}

INLINE void multiply_tile(tile_memory *tile, const char *a, const char *b, char *c,
                          const gm_product_params &p, i64 first_row, int height, i64 first_column,
                          i64 depth)
{
    const int thread = thread_id(), warp = thread / 32, slice = warp / (WARPS_DOWN * WARPS_ACROSS);
    const int top = warp / WARPS_ACROSS % WARPS_DOWN * TM * 8, left = warp % WARPS_ACROSS * TN * 4;
    const int width = (int)MIN(p.b.lines - first_column, BN);
    number sums[TM][TN] = {};

    a += first_row * p.a.line_stride;
    b += first_column * p.b.line_stride;

    /* Each round refills the stage that the round before it used, and multiplies the oldest. */
    i64 unfetched = depth;
    for (int round = 1 - STAGES; depth > 0; round++) {
        if (round >= 0) {
            asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
            group_barrier();
        }
        if (unfetched > 0) {
            stage &next = tile->ring[(u32)(round + STAGES - 1) % STAGES];
            fetch(next.a, a, p.a, height, (int)MIN(unfetched, BK));
            fetch(next.b, b, p.b, width, (int)MIN(unfetched, BK));
            a += BK * p.a.depth_stride;
            b += BK * p.b.depth_stride;
            unfetched -= BK;
        }
        asm volatile("cp.async.commit_group;" ::: "memory");
        if (round < 0)
            continue;
        stage &oldest = tile->ring[(u32)round % STAGES];
        UNROLL
        for (int turn = 0; turn < BK / DEEP / SLICES; turn++) {
            const int deep = (turn * SLICES + slice) * DEEP;
            if (turn && turn % 2 == 0 && deep >= depth)
                break;
            fragment from_a[TM / 2], from_b[TN / 4];
            UNROLL
            for (int i = 0; i < TM / 2; i++)
                from_a[i] = load_fragment<false>(oldest.a, top + 16 * i, deep);
            UNROLL
            for (int j = 0; j < TN / 4; j++)
                from_b[j] = load_fragment<true>(oldest.b, left + 16 * j, deep);
            UNROLL
            for (int i = 0; i < TM; i += 2) {
                UNROLL
                for (int j = 0; j < TN; j += 2)
                    multiply(sums[i] + j, sums[i + 1] + j, from_a[i / 2], from_b[j / 4], j / 2 % 2);
            }
        }
        depth -= BK;
    }
    group_barrier();

    UNROLL
    for (int i = 0; i < TM; i++) {
        UNROLL
        for (int j = 0; j < TN; j++)
            tile->sums[slice][top + 8 * i + thread % 32 / 4]
                      [left + j / 2 * 8 + thread % 4 * 2 + j % 2] = sums[i][j];
    }
    store_tile(tile, c + first_row * p.c.row_stride + first_column * p.c.column_stride, p.c, height,
               width);
}
