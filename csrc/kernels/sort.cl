/* A stable merge sort of each row, and binary search. The generated text defines the type `item`,
 * one of HALF, COMPLEX and PLAIN, the kernel wanted, RUN, and INDEXED to carry positions along.
 * RUN is odd, so that threads which each read a run of shared memory use different banks. */

#define TILE (GM_GROUP_THREADS * RUN)

/* NumPy's order, in which NaNs come last. */
INLINE bool before(item a, item b)
{
#if COMPLEX
    const int a_class = 2 * (a.re != a.re) + (a.im != a.im),
              b_class = 2 * (b.re != b.re) + (b.im != b.im);
    return a_class != b_class ? a_class < b_class : a.re < b.re || (!(a.re > b.re) && a.im < b.im);
#elif HALF
    const float x = f16_to_f32(a), y = f16_to_f32(b);
    return x < y || (y != y && x == x);
#else
    return a < b || (b != b && a == a);
#endif
}

/* Sets `taken` to how many of the first `outputs` merged items come from the first sequence. */
#define MERGE_PATH(taken, type, first, first_count, second, second_count, outputs) \
    type taken = MAX((outputs) - (second_count), 0);                               \
    for (type high = MIN(outputs, first_count); taken < high;) {                   \
        const type probe = (taken + high) / 2;                                     \
        if (before((second)[(outputs) - 1 - probe], (first)[probe]))               \
            high = probe;                                                          \
        else                                                                       \
            taken = probe + 1;                                                     \
    }

typedef struct {
    item keys[TILE + 1];
    i32 positions[INDEXED ? TILE + 1 : 1];
} tile_memory;

typedef struct {
    item keys[RUN];
    i32 positions[RUN];
} thread_run;

/* Merges [start, middle) with [middle, end), and takes RUN outputs after skipping some. */
INLINE void merge_run(thread_run *run, LOCAL const tile_memory *tile, int start, int middle,
                      int end, int skipped)
{
    MERGE_PATH(taken, int, tile->keys + start, middle - start, tile->keys + middle, end - middle,
               skipped)
    int left = start + taken, right = middle + skipped - taken;
    item left_key = tile->keys[left], right_key = tile->keys[right];
    UNROLL
    for (int i = 0; i < RUN; i++) {
        const bool takes_right = right < end && (left >= middle || before(right_key, left_key));
        const int from = MIN(takes_right ? right : left, TILE - 1);
        right += takes_right;
        left += !takes_right;
        run->keys[i] = takes_right ? right_key : left_key;
        if (INDEXED)
            run->positions[i] = tile->positions[from];
        const item next = tile->keys[from + 1];
        right_key = takes_right ? next : right_key;
        left_key = takes_right ? left_key : next;
    }
}

INLINE void share_run(LOCAL tile_memory *tile, const thread_run *run)
{
    group_barrier();
    UNROLL
    for (int i = 0; i < RUN; i++) {
        tile->keys[thread_id() * RUN + i] = run->keys[i];
        if (INDEXED)
            tile->positions[thread_id() * RUN + i] = run->positions[i];
    }
    group_barrier();
}

#define PARAMETERS                                                                    \
    GLOBAL const char *source, GLOBAL const i32 *source_positions, GLOBAL item *keys, \
        GLOBAL i32 *positions, GLOBAL i32 *cuts, const gm_sort_params p

#define EACH_ENTRY(...)                                       \
    UNROLL                                                    \
    for (int i = 0; i < RUN; i++) {                           \
        const int entry = thread_id() + i * GM_GROUP_THREADS; \
        __VA_ARGS__                                           \
    }

#if SORT_TILES
/* A tile holds several short rows, or a piece of a long one. Empty places get an item that nothing
 * comes after, and so stay at the end. */
KERNEL(GM_GROUP_THREADS) gm_sort_tiles(PARAMETERS)
{
    begin_kernel();
    SHARED tile_memory tile;
    SCALAR(item, last, p.last[0], p.last[1]);
    const int thread = thread_id(), places = (int)p.places.length;
    const i64 first_row = (i64)(group_id() / p.tiles_per_row) * (TILE / places);
    const i64 first = (i64)(group_id() % p.tiles_per_row) * TILE;
#define LOCATE_ENTRY                                                         \
    const int slot = QUOTIENT((u32)entry, p.places);                         \
    const i64 row = first_row + slot, place = first + entry - slot * places; \
    const bool exists = row < p.rows && place < p.n;

    EACH_ENTRY(LOCATE_ENTRY tile.keys[entry] =
                   exists ? AT(const item, source + p.offset + row * p.row_stride + place * p.step)
                          : last;)
    group_barrier();
    thread_run run;
    UNROLL
    for (int i = 0; i < RUN; i++) {
        run.keys[i] = tile.keys[thread * RUN + i];
        run.positions[i] = (i32)first + (thread & (p.team - 1)) * RUN + i;
    }
    UNROLL
    for (int round = 0; round < RUN; round++) {
        UNROLL
        for (int i = round % 2; i + 1 < RUN; i += 2) {
            const item one = run.keys[i], other = run.keys[i + 1];
            const i32 here = run.positions[i], there = run.positions[i + 1];
            const bool swaps = before(other, one);
            run.keys[i] = swaps ? other : one, run.keys[i + 1] = swaps ? one : other;
            run.positions[i] = swaps ? there : here, run.positions[i + 1] = swaps ? here : there;
        }
    }
    share_run(&tile, &run);
    for (int width = 1; width < p.team; width *= 2) {
        const int rank = thread & (2 * width - 1), start = (thread - rank) * RUN;
        merge_run(&run, &tile, start, start + width * RUN, start + 2 * width * RUN, rank * RUN);
        share_run(&tile, &run);
    }
    EACH_ENTRY(LOCATE_ENTRY if (exists) {
        keys[row * p.n + place] = tile.keys[entry];
        if (INDEXED)
            positions[row * p.n + place] = tile.positions[entry];
    })
}
#endif

/* The two sorted pieces that one tile of a merging pass draws on. */
typedef struct {
    i64 start, first_count, second_count, skipped;
} pair;

INLINE pair pair_of(u32 tile, const gm_sort_params p)
{
    const u32 within = tile % p.tiles_per_row, skipped = within & (2 * p.tiles_per_piece - 1);
    const i64 start = (i64)(within - skipped) * TILE, piece = (i64)p.tiles_per_piece * TILE;
    const i64 first_count = MIN(piece, p.n - start);
    const pair found = {tile / p.tiles_per_row * p.n + start, first_count,
                        MIN(piece, p.n - start - first_count), (i64)skipped * TILE};
    return found;
}

#if SORT_CUTS
KERNEL(GM_GROUP_THREADS) gm_sort_cuts(PARAMETERS)
{
    begin_kernel();
    const u32 tile = group_id() * GM_GROUP_THREADS + thread_id();
    if (tile >= p.rows * p.tiles_per_row)
        return;
    const pair pieces = pair_of(tile, p);
    GLOBAL const item *first = (GLOBAL const item *)source + pieces.start;
    MERGE_PATH(taken, i64, first, pieces.first_count, first + pieces.first_count,
               pieces.second_count, pieces.skipped)
    cuts[tile] = (i32)taken;
}
#endif

#if SORT_MERGE
KERNEL(GM_GROUP_THREADS) gm_sort_merge(PARAMETERS)
{
    begin_kernel();
    SHARED tile_memory tile;
    const pair pieces = pair_of(group_id(), p);
    const i64 left_over = pieces.first_count + pieces.second_count - pieces.skipped,
              cut = cuts[group_id()];
    const int count = (int)MIN(left_over, TILE);
    const int middle = (int)((left_over > TILE ? cuts[group_id() + 1] : pieces.first_count) - cut);
    const i64 left = pieces.start + cut,
              right = pieces.start + pieces.first_count + pieces.skipped - cut - middle;

    thread_run run;
    EACH_ENTRY(const i64 from =
                   (MIN(entry, count - 1) < middle ? left : right) + MIN(entry, count - 1);
               run.keys[i] = ((GLOBAL const item *)source)[from];
               if (INDEXED) run.positions[i] = source_positions[from];)
    EACH_ENTRY(tile.keys[entry] = run.keys[i];
               if (INDEXED) tile.positions[entry] = run.positions[i];)
    group_barrier();
    merge_run(&run, &tile, 0, middle, count, MIN(thread_id() * RUN, count));
    share_run(&tile, &run);
    EACH_ENTRY(if (entry < count) {
        keys[pieces.start + pieces.skipped + entry] = tile.keys[entry];
        if (INDEXED)
            positions[pieces.start + pieces.skipped + entry] = tile.positions[entry];
    })
}
#endif

#if SEARCH
KERNEL(GM_GROUP_THREADS)
gm_search(GLOBAL const char *sorted, GLOBAL const char *wanted, GLOBAL i64 *places,
          const gm_search_params p)
{
    begin_kernel();
    const i64 which = (i64)group_id() * GM_GROUP_THREADS + thread_id();
    if (which >= p.count)
        return;
    const item key = AT(const item, wanted + p.wanted_offset + which * p.wanted_step);
    i64 low = 0;
    for (i64 left = p.n; left > 0;) {
        const i64 skipped = left / 2;
        const item probe =
            AT(const item, sorted + p.sorted_offset + (low + skipped) * p.sorted_step);
        const bool is_later = p.from_right ? !before(key, probe) : before(probe, key);
        low += is_later ? skipped + 1 : 0;
        left = is_later ? left - skipped - 1 : skipped;
    }
    places[which] = low;
}
#endif
