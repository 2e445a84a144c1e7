/* One pass of a stable radix sort of long rows, on the byte at p.shift. It follows sort.cl, with
 * `item` an unsigned integer that holds the bits. The generated text defines SIGNED, or for a
 * floating-point type FRACTION_BITS.
 *
 * `cuts` has an entry for each row, digit and tile. gm_radix_count writes how many items each has,
 * and gm_radix_place reads the running sums of those over the tiles. */

#define WARP 32

/* A byte of a key in NumPy's order, in which the two zeros are equal, and so are all NaNs. */
INLINE int digit_of(item bits, u32 shift)
{
    const item sign = (item)1 << (8 * sizeof(item) - 1);
#ifdef FRACTION_BITS
    const item size = bits & (sign - 1), infinity = sign - ((item)1 << FRACTION_BITS);
    const item number = bits & sign ? (item)-bits : (item)(bits | sign);
    bits = size > infinity ? (item)-1 : number;
#elif SIGNED
    bits ^= sign;
#endif
    return (int)(bits >> shift) & 255;
}

/* Loads this group's tile, in which each warp has a stretch to itself. Each thread also looks after
 * the digit with its own number. */
#define ENTRY(i) (thread / WARP * WARP * RUN + (i) * WARP + thread % WARP)
#define LOAD_TILE                                                                        \
    const int thread = thread_id();                                                      \
    const i64 row = group_id() / p.tiles_per_row, number = group_id() % p.tiles_per_row; \
    const i64 first = number * TILE;                                                     \
    const int count = (int)MIN(p.n - first, TILE);                                       \
    SCALAR(item, last, p.last[0], p.last[1]);                                            \
    cuts += (row * 256 + thread) * p.cuts_per_digit;                                     \
    source += p.offset + row * p.row_stride + (first + ENTRY(0)) * p.step;               \
    thread_run run;                                                                      \
    EACH_ENTRY(run.keys[i] = ENTRY(i) < count ? AT(const item, source) : last;           \
               source += WARP * p.step;)

#if RADIX_COUNT
KERNEL(GM_GROUP_THREADS) gm_radix_count(PARAMETERS)
{
    begin_kernel();
    SHARED i32 counts[256];
    LOAD_TILE
    counts[thread] = 0;
    group_barrier();
    /* The places past the end count as the last digit, whose count no item's place depends on. */
    EACH_ENTRY(atomic_add(&counts[digit_of(run.keys[i], p.shift)], 1);)
    group_barrier();
    cuts[number] = counts[thread];
}
#endif

#if RADIX_PLACE
#define WARPS (GM_GROUP_THREADS / WARP)

typedef struct ALIGNED(16) {
    u32 thread_sums[GM_GROUP_THREADS], team_sums[16];
    u32 bases[256];
    union {
        tile_memory tile;
        struct {
            u32 counts[WARPS][256], votes[WARPS][256];
        } warps;
    } either;
} radix_memory;

/* A bit for each thread of this warp that has the same digit. */
INLINE u32 peers_of(LOCAL radix_memory *memory, int digit)
{
#if HAS_WARP_VOTES
    u32 peers = ~0u;
    UNROLL
    for (int bit = 1; bit < 256; bit *= 2)
        peers &= warp_agrees(digit, bit);
#else
    LOCAL u32 *votes = &memory->either.warps.votes[thread_id() / WARP][digit];
    *votes = 0;
    warp_barrier();
    atomic_or(votes, 1u << thread_id() % WARP);
    warp_barrier();
    const u32 peers = *votes;
#endif
    return peers;
}

/* How many items with this digit the warp has met before this thread's. */
INLINE int rank_in_warp(LOCAL radix_memory *memory, int digit)
{
    LOCAL u32 *count = &memory->either.warps.counts[thread_id() / WARP][digit];
    const u32 own = 1u << thread_id() % WARP, peers = peers_of(memory, digit);
    const int rank = (int)*count + popcount(peers & (own - 1));
    warp_barrier();
    if (peers / 2 < own) /* the last of them */
        *count = rank + 1;
    warp_barrier();
    return rank;
}

/* Of the values of the threads before this one. */
INLINE u32 sum_of_earlier(LOCAL radix_memory *memory, u32 own)
{
    const int thread = thread_id(), rank = thread % 16;
    u32 earlier = 0;
    memory->thread_sums[thread] = own;
    warp_barrier();
    UNROLL
    for (int i = 0; i < 16; i++) {
        const u32 sum = memory->thread_sums[thread - rank + i];
        earlier += i < rank ? sum : 0;
    }
    if (rank == 15)
        memory->team_sums[thread / 16] = earlier + own;
    group_barrier();
    UNROLL
    for (int i = 0; i < 16; i++) {
        const u32 sum = memory->team_sums[i];
        earlier += i < thread / 16 ? sum : 0;
    }
    return earlier;
}

/* Sorts the runs into the tile, and returns where this thread's digit starts there. */
INLINE u32 sort_tile(LOCAL radix_memory *memory, const thread_run *run, u32 shift)
{
    const int thread = thread_id();
    int places[RUN];
    EACH_ENTRY(const int digit = digit_of(run->keys[i], shift);
               places[i] = rank_in_warp(memory, digit) * 256 + digit;)
    group_barrier();

    u32 in_tile = 0, in_earlier_warps[WARPS];
    UNROLL
    for (int warp = 0; warp < WARPS; warp++) {
        in_earlier_warps[warp] = in_tile;
        in_tile += memory->either.warps.counts[warp][thread];
    }
    const u32 start = sum_of_earlier(memory, in_tile);
    UNROLL
    for (int warp = 0; warp < WARPS; warp++)
        memory->either.warps.counts[warp][thread] = start + in_earlier_warps[warp];
    group_barrier();
    EACH_ENTRY(places[i] = (places[i] >> 8) +
                           (int)memory->either.warps.counts[thread / WARP][places[i] & 255];)
    group_barrier();
    EACH_ENTRY(memory->either.tile.keys[places[i]] = run->keys[i];
               if (INDEXED) memory->either.tile.positions[places[i]] = run->positions[i];)
    return start;
}

/* Sorting the tile first lets neighbouring threads write neighbouring items. */
CROWDED_KERNEL(GM_GROUP_THREADS, 3) gm_radix_place(PARAMETERS)
{
    begin_kernel();
    SHARED radix_memory memory;
    LOAD_TILE
    EACH_ENTRY(if (INDEXED) run.positions[i] = p.shift && ENTRY(i) < count
                                                   ? source_positions[row * p.n + first + ENTRY(i)]
                                                   : (i32)first + ENTRY(i);)
    /* With a branch here, PoCL 5.0 would give every thread the last one's count. */
    const u32 in_earlier_tiles = cuts[MAX(number - 1, 0)] * (number > 0);
    const u32 in_row = cuts[p.tiles_per_row - 1];
    UNROLL
    for (int warp = 0; warp < WARPS; warp++)
        memory.either.warps.counts[warp][thread] = 0;

    /* A digit's base is where these items start in the row, less where they do in the tile. */
    memory.bases[thread] = sum_of_earlier(&memory, in_row) + in_earlier_tiles;
    memory.bases[thread] -= sort_tile(&memory, &run, p.shift);
    group_barrier();

    u32 places[RUN];
    EACH_ENTRY(run.keys[i] = memory.either.tile.keys[entry];
               places[i] = memory.bases[digit_of(run.keys[i], p.shift)] + entry;)
    keys += row * p.n;
    EACH_ENTRY(if (entry < count) keys[places[i]] = run.keys[i];)
    EACH_ENTRY(if (INDEXED && entry < count) positions[row * p.n + places[i]] =
                   memory.either.tile.positions[entry];)
}
#endif
