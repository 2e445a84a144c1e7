/* The passes before the float32 product on tensor cores: scan each line, judge it, and split it
 * into 16-bit planes. Each launch serves both inputs. */

#define LINES GM_SOURCE_LINES
#define DEPTH GM_PLANE_DEPTH

/* A thread takes eight values from each of two lines. */
enum { THREADS_PER_LINE = 8, LINE_STEP = GM_GROUP_THREADS / THREADS_PER_LINE };

/* A verdict holds the exponent of the line's largest entry above these flags. */
enum { UNFIT_FOR_HALVES = 1 << HALVES, UNFIT_FOR_BFLOATS = 1 << BFLOATS, WHOLE = 4, FLAG_BITS = 3 };

typedef float source_tile[LINES][DEPTH + 1];

/* Reads a tile in the order in which it lies in memory. What is outside the matrix becomes zero. */
INLINE void load_tile(source_tile &tile, const char *matrix, const gm_factor_params &factor, i64 k,
                      i64 first_line, int block)
{
    const int items = 4 / PARTS, depth_items = DEPTH / PARTS;
    const i64 first_deep = (i64)block * depth_items;
    const int lines = (int)MIN(factor.lines - first_line, LINES),
              depth = (int)MIN(k - first_deep, depth_items);
    matrix += first_line * factor.line_stride + first_deep * factor.depth_stride;

    const int across = factor.along_depth ? depth_items / items : LINES / items;
    const int minor = thread_id() % across * items, major_step = GM_GROUP_THREADS / across;
    PACK(item, items, 16) packs[4] = {};
    UNROLL
    for (int i = 0; i < 4; i++) {
        const int major = thread_id() / across + i * major_step;
        const int line = factor.along_depth ? major : minor,
                  deep = factor.along_depth ? minor : major;
        const int count = factor.along_depth ? (line < lines ? depth - deep : 0)
                                             : (deep < depth ? lines - line : 0);
        const char *address = matrix + line * factor.line_stride + deep * factor.depth_stride;
        if (factor.packed && count >= items) {
            packs[i].raw = AT(const raw16, address);
        } else {
            const i64 stride = factor.along_depth ? factor.depth_stride : factor.line_stride;
            UNROLL
            for (int j = 0; j < items; j++)
                if (j < count)
                    packs[i].at[j] = AT(const item, address + j * stride);
        }
    }
    UNROLL
    for (int i = 0; i < 4; i++) {
        const int major = thread_id() / across + i * major_step;
        const u32 words[4] = {packs[i].raw.x, packs[i].raw.y, packs[i].raw.z, packs[i].raw.w};
        float *first =
            factor.along_depth ? &tile[major][minor * PARTS] : &tile[minor][major * PARTS];
        const int item_step = factor.along_depth ? PARTS : DEPTH + 1;
        UNROLL
        for (int j = 0; j < 4; j++)
            first[j / PARTS * item_step + j % PARTS] = as_float(words[j]);
    }
    group_barrier();
}

/* The largest finite magnitude, the smallest nonzero one less one, the number of nonzeros, and
 * whether any entry has a fraction. Magnitudes are bit patterns, which order as the numbers do. */
INLINE uint4 merge(uint4 s, uint4 other)
{
    return {MAX(s.x, other.x), MIN(s.y, other.y), s.z + other.z, s.w | other.w};
}

#define EMPTY_SUMMARY {0, ~0u, 0, 0}

#if SCAN
CROWDED_KERNEL(GM_GROUP_THREADS, 4)
gm_planes_scan(const char *a, const char *b, char *c, char *guard, char *planes,
               const __grid_constant__ gm_planes_params p)
{
    begin_kernel();
    SHARED source_tile tile;
    const int side = group_id() >= p.sides[0].groups;
    const gm_factor_params &factor = side ? p.product.b : p.product.a;
    const int index = group_id() - side * p.sides[0].groups,
              strips = (factor.lines + LINES - 1) / LINES;
    const int first_line = index % strips * LINES, part = index / strips % p.parts,
              batch = index / strips / p.parts;
    const char *matrix = (side ? b : a) + factor.offset + batch * factor.batch_stride;
    const int line = thread_id() / THREADS_PER_LINE, deep = thread_id() % THREADS_PER_LINE * 8;

    uint4 summaries[2] = {EMPTY_SUMMARY, EMPTY_SUMMARY};
    const int end = MIN((part + 1) * p.part_span, p.blocks);
    for (int block = part * p.part_span; block < end; block++) {
        load_tile(tile, matrix, factor, p.product.k, first_line, block);
        UNROLL
        for (int i = 0; i < 16; i++) {
            const float size = fabs(tile[line + i / 8 * LINE_STEP][deep + i % 8]);
            const u32 bits = as_uint(size);
            summaries[i / 8] = merge(summaries[i / 8], {size < INFINITY ? bits : 0, bits - 1,
                                                        bits != 0, as_uint(size - trunc(size))});
        }
        group_barrier();
    }

    UNROLL
    for (int i = 0; i < 2; i++) {
        uint4 s = summaries[i];
        UNROLL
        for (int step = 1; step < THREADS_PER_LINE; step *= 2)
            s = merge(s, {__shfl_xor_sync(~0u, s.x, step), __shfl_xor_sync(~0u, s.y, step),
                          __shfl_xor_sync(~0u, s.z, step), __shfl_xor_sync(~0u, s.w, step)});
        const int which = first_line + line + i * LINE_STEP;
        if (deep == 0 && which < factor.lines)
            array_at<uint4>(
                guard,
                p.guard[side].summaries)[((i64)batch * p.parts + part) * factor.lines + which] = s;
    }
    if (first_line == 0 && part == 0 && thread_id() == 0)
        array_at<int2>(guard, p.guard[side].counts)[batch] = {0, 0};
}
#endif

#if JUDGE
INLINE int verdict_on(uint4 summary, i64 k)
{
    if (summary.x == 0)
        return 0; /* nothing but zeros, infinities and NaNs */
    const float largest = as_float(summary.x), smallest = as_float(summary.y + 1);
    const int exponent = ilogbf(largest), range = exponent - ilogbf(smallest);
    const i64 nonzeros = summary.z;
    const bool whole = summary.w == 0 && smallest < 0x1p24f;

    /* Two float16 planes keep 23 bits of entries within 2^27 of the largest. That lost bit and the
     * dropped product of the low planes average out only over a few dozen terms, and would make
     * whole numbers past 2048 inexact. */
    const bool unfit_for_halves =
        range > 27 || nonzeros * nonzeros < 32 * PARTS * k || (whole && largest > 2048);
    /* Three bfloat16 planes keep every bit, unless an entry or a product underflows. */
    const bool unfit_for_bfloats = range > 157 || (exponent > 35 && range > 40);
    return exponent * (1 << FLAG_BITS) + unfit_for_halves * UNFIT_FOR_HALVES +
           unfit_for_bfloats * UNFIT_FOR_BFLOATS + whole * WHOLE;
}

KERNEL(GM_GROUP_THREADS)
gm_planes_judge(const char *a, const char *b, char *c, char *guard, char *planes,
                const __grid_constant__ gm_planes_params p)
{
    begin_kernel();
    const int side = group_id() >= p.sides[0].groups;
    const gm_guard_offsets &offsets = p.guard[side];
    const i64 lines = side ? p.product.b.lines : p.product.a.lines;
    const i64 index = (i64)(group_id() - side * p.sides[0].groups) * GM_GROUP_THREADS + thread_id();
    const i64 batch = index / lines, line = index % lines;
    if (batch >= p.batch)
        return;

    uint4 summary = EMPTY_SUMMARY;
    _Pragma("unroll 8") for (int part = 0; part < p.parts; part++) summary = merge(
        summary,
        array_at<uint4>(guard, offsets.summaries)[(batch * p.parts + part) * lines + line]);
    const int verdict = verdict_on(summary, p.product.k);
    array_at<i32>(guard, offsets.verdicts)[index] = verdict;

    /* The lists come out in any order, which no result depends on. */
    for (int unfit = HALVES; unfit <= BFLOATS; unfit++) {
        if (verdict & (1 << unfit)) {
            const int place =
                atomicAdd(array_at<i32>(guard, offsets.counts) + 2 * batch + unfit, 1);
            array_at<i32>(guard, offsets.lists)[(2 * batch + unfit) * lines + place] = (i32)line;
        }
    }
}
#endif

#if SPLIT
/* Each takes the leading bits off two values, and returns those bits as a pair. */
INLINE u32 peel_halves(float &first, float &second)
{
    u32 pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    first = (first - f16_to_f32(pair)) * 2048;
    second = (second - f16_to_f32(pair >> 16)) * 2048;
    return pair;
}

INLINE u32 peel_bfloats(float &first, float &second, bool truncates)
{
    u32 pair;
    if (truncates)
        asm("cvt.rz.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    else
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    first -= as_float(pair << 16);
    second -= as_float(pair & 0xffff0000u);
    return pair;
}

/* Writes eight values of one line, in the 128-byte swizzle that wgmma reads. */
INLINE void store_planes(char *planes, const gm_planes_params &p, int side, int batch, int line,
                         int block, float (&values)[8], scheme chosen, bool whole)
{
    const int row = line % GM_PLANE_LINES, chunk = thread_id() % THREADS_PER_LINE ^ row % 8;
    char *address = planes_of_tile(planes, p, side, batch, line / GM_PLANE_LINES) +
                    (i64)block * planes_of(chosen) * GM_PLANE_TILE_BYTES + row * 128 + chunk * 16;
    for (int plane = 0; plane < planes_of(chosen); plane++, address += GM_PLANE_TILE_BYTES) {
        /* Whole numbers round toward zero, so that the leading products add up to no more than
         * the true ones, and stay exact as long as those do. */
        u32 pairs[4];
        UNROLL
        for (int i = 0; i < 4; i++)
            pairs[i] = chosen == HALVES
                           ? peel_halves(values[2 * i], values[2 * i + 1])
                           : peel_bfloats(values[2 * i], values[2 * i + 1], whole && plane == 0);
        AT(raw16, address) = {pairs[0], pairs[1], pairs[2], pairs[3]};
    }
}

KERNEL(GM_GROUP_THREADS)
gm_planes_split(const char *a, const char *b, char *c, char *guard, char *planes,
                const __grid_constant__ gm_planes_params p)
{
    begin_kernel();
    SHARED source_tile tile;
    /* Backwards, to begin with what the scan left in the cache. */
    const int reversed = gridDim.x - 1 - group_id(), side = reversed >= p.sides[0].groups;
    const gm_factor_params &factor = side ? p.product.b : p.product.a;
    const gm_panel_side &panel = p.sides[side];
    const int index = reversed - side * p.sides[0].groups,
              strips = panel.tiles * (GM_PLANE_LINES / LINES) / (side ? PARTS : 1);
    const int strip = factor.along_depth ? index / p.blocks % strips : index % strips;
    const int block = factor.along_depth ? index % p.blocks : index / strips % p.blocks;
    const int batch = index / strips / p.blocks;

    const scheme chosen = scheme_of(guard, p, batch);
    int verdicts[2];
    UNROLL
    for (int i = 0; i < 2; i++) {
        const int line = strip * LINES + thread_id() / THREADS_PER_LINE + i * LINE_STEP;
        const i64 entry = batch * factor.lines + panel.first_line + line;
        verdicts[i] = line < panel.lines ? array_at<i32>(guard, p.guard[side].verdicts)[entry] : 0;
    }
    load_tile(tile, (side ? b : a) + factor.offset + batch * factor.batch_stride, factor,
              p.product.k, panel.first_line + strip * LINES, block);

    UNROLL
    for (int i = 0; i < 2; i++) {
        const int row = thread_id() / THREADS_PER_LINE + i * LINE_STEP, line = strip * LINES + row;
        const int deep = thread_id() % THREADS_PER_LINE * 8, verdict = verdicts[i];
        const int shift = (chosen == HALVES ? 14 : 47) - (verdict >> FLAG_BITS);
        if (block == 0 && deep == 0 && line < panel.lines)
            array_at<i32>(guard,
                          p.guard[side].shifts)[batch * factor.lines + panel.first_line + line] =
                verdict & (1 << chosen) ? GM_REPAIRED : shift;

        float values[8], swapped[8];
        UNROLL
        for (int j = 0; j < 8; j++)
            swapped[j ^ 1] = values[j] =
                tile[row][deep + j] * power_of_two(shift / 2) * power_of_two(shift - shift / 2);
        if (COMPLEX && side) {
            UNROLL
            for (int j = 1; j < 8; j += 2)
                values[j] = -values[j];
            store_planes(planes, p, side, batch, 2 * line + 1, block, swapped, chosen,
                         verdict & WHOLE);
        }
        store_planes(planes, p, side, batch, side ? PARTS * line : line, block, values, chosen,
                     verdict & WHOLE);
    }
}
#endif
