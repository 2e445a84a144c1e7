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
/* Half of b - a, roughly. It only guides the search. */
INLINE float distance_between(item a, item b)
{
#if COMPLEX
    return (float)(b.re / 2 - a.re / 2);
#elif HALF
    return (f16_to_f32(b) - f16_to_f32(a)) / 2;
#else
    return (float)(b / 2 - a / 2);
#endif
}

#define GOES_AFTER(met) (p.from_right ? !before(key, met) : before(met, key))
#define SORTED(place) AT(const item, sorted + p.sorted_offset + (place) * p.sorted_step)

/* Scattered reads are the cost. So a sample in shared memory is bisected first, and the slope
 * between two samples then aims each probe. It overshoots by a margin that grows, and a probe that
 * would leave the range bisects it instead. */
KERNEL(GM_GROUP_THREADS)
gm_search(GLOBAL const char *sorted, GLOBAL const char *wanted, GLOBAL i64 *places,
          const gm_search_params p)
{
    begin_kernel();
    SHARED item samples[GM_SEARCH_SAMPLES];
    const int sample_count = (int)(p.n / p.gap);
    for (int i = thread_id(); i < sample_count; i += GM_GROUP_THREADS)
        samples[i] = SORTED((i + 1) * p.gap - 1);
    group_barrier();

    const i64 first = group_id() * p.span, end = MIN(first + p.span, p.count);
    for (i64 which = first + thread_id(); which < end; which += GM_GROUP_THREADS) {
        const item key = AT(const item, wanted + p.wanted_offset + which * p.wanted_step);
        int passed = 0;
        for (int limit = sample_count; passed < limit;) {
            const int middle = (passed + limit) / 2;
            const bool is_later = GOES_AFTER(samples[middle]);
            passed = is_later ? middle + 1 : passed;
            limit = is_later ? limit : middle;
        }

        const i64 start = passed * p.gap;
        int low = 0, high = (int)MIN(p.gap - 1, p.n - start);
        float slope = NAN, jump = NAN, margin = 0.5f;
        if (passed && passed < sample_count) {
            slope = (float)p.gap / distance_between(samples[passed - 1], samples[passed]);
            jump = slope * distance_between(samples[passed - 1], key);
        }
        for (bool is_later = true; low < high; margin *= 3) {
            const bool is_aimed = jump >= 0 && jump < (float)(high - low);
            const int step = is_aimed ? MIN((int)jump, high - low - 1) : (high - low) / 2;
            const int at = is_later ? low + step : high - 1 - step;
            const item met = SORTED(start + at);
            is_later = GOES_AFTER(met);
            low = is_later ? at + 1 : low;
            high = is_later ? high : at;
            jump = slope * distance_between(is_later ? met : key, is_later ? key : met) + margin;
        }
        places[which] = start + low;
    }
}
#endif
