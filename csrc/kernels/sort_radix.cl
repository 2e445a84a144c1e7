/* One pass of a stable radix sort of long rows, on the byte at p.shift. It follows sort.cl, with
 * `item` an unsigned integer that holds the bits. The generated text defines SIGNED, or for a
 * floating-point type FRACTION_BITS.
 *
 * `cuts` has an entry for each row, digit and tile. gm_radix_count writes how many items each has,
 * and gm_radix_place reads the running sums of those along the row. */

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

/* Loads this group's tile. Each thread also looks after the digit with its own number. */
#define LOAD_TILE                                                                           \
    const int thread = thread_id();                                                         \
    const i64 row = group_id() / p.tiles_per_row, number = group_id() % p.tiles_per_row;    \
    const i64 first = number * TILE, cut = (row * 256 + thread) * p.tiles_per_row + number; \
    const int count = (int)MIN(p.n - first, TILE);                                          \
    SCALAR(item, last, p.last[0], p.last[1]);                                               \
    source += p.offset + row * p.row_stride + first * p.step;                               \
    thread_run run;                                                                         \
    EACH_ENTRY(run.keys[i] = entry < count ? AT(const item, source + entry * p.step) : last;)

#if RADIX_COUNT
KERNEL(GM_GROUP_THREADS) gm_radix_count(PARAMETERS)
{
    begin_kernel();
    SHARED i32 counts[256];
    LOAD_TILE
    counts[thread] = 0;
    group_barrier();
    EACH_ENTRY(if (entry < count) atomic_add(&counts[digit_of(run.keys[i], p.shift)], 1);)
    group_barrier();
    cuts[cut] = counts[thread];
}
#endif

#if RADIX_PLACE
/* A word of `tallies` holds two 16-bit counts of one thread, for the values v and v + 8. */
typedef struct {
    union ALIGNED(16) {
        tile_memory tile;
        u32 tallies[8 * GM_GROUP_THREADS];
    } either;
    u32 thread_sums[GM_GROUP_THREADS], team_sums[16];
    i32 bases[256];
} radix_memory;

/* Replaces the tallies by how many items come before those that they counted. */
INLINE void scan_tallies(LOCAL radix_memory *memory)
{
    const int thread = thread_id(), rank = thread % 16;
    LOCAL RAW(32) *stretch = (LOCAL RAW(32) *)memory -> either.tallies + thread;
    PACK(u32, 8, 32) words;
    words.raw = *stretch;
    u32 own = 0, earlier = 0, all = 0;
    UNROLL
    for (int i = 0; i < 8; i++) {
        own += words.at[i];
        words.at[i] = own - words.at[i];
    }
    memory->thread_sums[thread] = own;
    group_barrier();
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
        earlier += i < thread / 16 ? memory->team_sums[i] : 0;
        all += memory->team_sums[i];
    }
    UNROLL
    for (int i = 0; i < 8; i++)
        words.at[i] += earlier + (all << 16);
    *stretch = words.raw;
}

/* Sorts the tile by four bits of the key. A thread counts its run in the nibbles of one word. */
INLINE void sort_by_nibble(LOCAL radix_memory *memory, u32 shift)
{
    const int thread = thread_id();
    LOCAL tile_memory *tile = &memory->either.tile;
    thread_run run;
    int places[RUN];
    u64 counts = 0;
    UNROLL
    for (int i = 0; i < RUN; i++) {
        run.keys[i] = tile->keys[thread * RUN + i];
        if (INDEXED)
            run.positions[i] = tile->positions[thread * RUN + i];
        const int value = digit_of(run.keys[i], shift) & 15;
        places[i] = value * 16 + ((int)(counts >> 4 * value) & 15);
        counts += (u64)1 << 4 * value;
    }
    group_barrier();
    UNROLL
    for (int v = 0; v < 8; v++)
        memory->either.tallies[v * GM_GROUP_THREADS + thread] =
            ((u32)counts >> 4 * v & 15) | ((u32)(counts >> 32) >> 4 * v & 15) << 16;
    group_barrier();
    scan_tallies(memory);
    group_barrier();
    UNROLL
    for (int i = 0; i < RUN; i++) {
        const u32 pair = memory->either.tallies[(places[i] >> 4 & 7) * GM_GROUP_THREADS + thread];
        places[i] = (places[i] & 15) + (int)(places[i] & 128 ? pair >> 16 : pair & 0xffff);
    }
    group_barrier();
    UNROLL
    for (int i = 0; i < RUN; i++) {
        tile->keys[places[i]] = run.keys[i];
        if (INDEXED)
            tile->positions[places[i]] = run.positions[i];
    }
    group_barrier();
}

/* Sorting the tile first lets neighbouring threads write neighbouring items. */
CROWDED_KERNEL(GM_GROUP_THREADS, 3) gm_radix_place(PARAMETERS)
{
    begin_kernel();
    SHARED radix_memory memory;
    LOCAL tile_memory *tile = &memory.either.tile;
    LOAD_TILE
    EACH_ENTRY(if (INDEXED) run.positions[i] = p.shift && entry < count
                                                   ? source_positions[row * p.n + first + entry]
                                                   : (i32)first + entry;)
    memory.bases[thread] = cuts[cut];
    EACH_ENTRY(tile->keys[entry] = run.keys[i];
               if (INDEXED) tile->positions[entry] = run.positions[i];)
    group_barrier();
    sort_by_nibble(&memory, p.shift);
    sort_by_nibble(&memory, p.shift + 4);

    /* A digit's base is where its items end in the row, less where they end in the tile. */
    int digits[RUN];
    UNROLL
    for (int i = 0; i < RUN; i++) {
        const int entry = thread + i * GM_GROUP_THREADS;
        const int digit = digit_of(tile->keys[entry], p.shift),
                  next = digit_of(tile->keys[entry + 1], p.shift);
        if ((entry + 1 == count) | ((entry < count) & (next != digit)))
            memory.bases[digit] -= entry + 1;
        digits[i] = digit;
    }
    group_barrier();
    keys += row * p.n;
    EACH_ENTRY(if (entry < count) {
        const i32 place = memory.bases[digits[i]] + entry;
        keys[place] = tile->keys[entry];
        if (INDEXED)
            positions[row * p.n + place] = tile->positions[entry];
    })
}
#endif
