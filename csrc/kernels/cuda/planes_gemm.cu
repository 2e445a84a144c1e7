/* The float32 product on Hopper's tensor cores, from the planes that planes_split.cu wrote.
 *
 * Groups are persistent and come in clusters that share their tiles of b. In each, one thread feeds
 * a ring of stages with bulk copies, and two warpgroups each multiply 64 rows by 128 columns. A
 * stage holds one plane of a and the same plane of b. */

#define TILE GM_PLANE_LINES
#define TILE_BYTES GM_PLANE_TILE_BYTES

/* value * 2^exponent. Only the last multiplication can round to anything but zero or infinity. */
INLINE float unscale(float value, int exponent)
{
    const int last = MAX(-126, MIN(exponent, 127));
    if (last != exponent) {
        const int middle = MAX(-126, MIN(exponent - last, 127));
        value = value * power_of_two(MAX(-126, exponent - last - middle)) * power_of_two(middle);
    }
    return value * power_of_two(last);
}

/* The shifts of two neighbouring real columns of the panel. One past the edge is never stored. */
INLINE int2 column_shifts(char *guard, const gm_planes_params &p, int batch, int column)
{
    const gm_panel_side &panel = p.sides[1];
    const i32 *shifts =
        array_at<i32>(guard, p.guard[1].shifts) + batch * p.product.b.lines + panel.first_line;
    const int first = column / PARTS, second = (column + 1) / PARTS;
    return {first < panel.lines ? shifts[first] : GM_REPAIRED,
            second < panel.lines ? shifts[second] : GM_REPAIRED};
}

/* One row of c. */
struct row_writer {
    char *start;
    int shift;

    __device__ row_writer(char *c, char *guard, const gm_planes_params &p, int batch, int row)
    {
        const gm_result_params &result = p.product.c;
        const i64 line = p.sides[0].first_line + row;
        start = c + result.offset + batch * result.batch_stride + line * result.row_stride +
                p.sides[1].first_line * result.column_stride;
        shift = row < p.sides[0].lines
                    ? array_at<i32>(guard, p.guard[0].shifts)[batch * p.product.a.lines + line]
                    : GM_REPAIRED;
    }

    __device__ void store(const gm_result_params &result, int column, int2 shifts,
                          float2 sums) const
    {
        const int first = shift + shifts.x, second = shift + shifts.y;
        const bool has_first = first < GM_REPAIRED / 2, has_second = second < GM_REPAIRED / 2;
        char *address = start + column / PARTS * result.column_stride;
#if COMPLEX
        if (has_first)
            AT(item, address) =
                blend({unscale(sums.x, -first), unscale(sums.y, -first)}, address, result);
#else
        char *next = address + result.column_stride;
        if (has_first)
            sums.x = blend(unscale(sums.x, -first), address, result);
        if (has_second)
            sums.y = blend(unscale(sums.y, -second), next, result);
        if (result.packed && has_first && has_second) {
            AT(float2, address) = sums;
        } else {
            if (has_first)
                AT(float, address) = sums.x;
            if (has_second)
                AT(float, next) = sums.y;
        }
#endif
    }
};

INLINE float2 *partial_sums(char *planes, const gm_planes_params &p, int batch, int split, int row,
                            int column)
{
    const i64 line = ((i64)batch * p.splits + split) * p.sides[0].tiles * TILE + row;
    return array_at<float2>(planes, p.partials) + (line * p.sides[1].tiles * TILE + column) / 2;
}

#if FINISH
/* Adds up the splits of k. A thread takes two neighbouring real columns. */
KERNEL(GM_GROUP_THREADS)
gm_planes_finish(const char *a, const char *b, char *c, char *guard, char *planes,
                 const __grid_constant__ gm_planes_params p)
{
    begin_kernel();
    const u32 index = group_id() * GM_GROUP_THREADS + thread_id(),
              pairs = p.sides[1].tiles * TILE / 2;
    const int column = index % pairs * 2, row = index / pairs % p.sides[0].lines,
              batch = index / pairs / p.sides[0].lines;
    if (batch >= p.batch || (p.lower_only && column > row))
        return;
    float2 sums = {0, 0};
    _Pragma("unroll 4") for (int split = 0; split < p.splits; split++)
    {
        const float2 part = *partial_sums(planes, p, batch, split, row, column);
        sums = {sums.x + part.x, sums.y + part.y};
    }
    row_writer(c, guard, p, batch, row)
        .store(p.product.c, column, column_shifts(guard, p, batch, column), sums);
}
#else

/* ---- barriers and copies. Addresses are in the shared window. */

INLINE void barrier_wait(u32 barrier, u32 parity)
{
    asm volatile("{\n.reg .pred done;\nagain:\n"
                 "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
                 "@!done bra again;\n}" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

INLINE void barrier_arrive_in(u32 barrier, u32 rank)
{
    asm volatile("{\n.reg .b32 remote;\nmapa.shared::cluster.u32 remote, %0, %1;\n"
                 "mbarrier.arrive.shared::cluster.b64 _, [remote];\n}" ::"r"(barrier),
                 "r"(rank)
                 : "memory");
}

INLINE void cluster_barrier()
{
    asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
}

/* A place in the ring. The producer and each consumer go round it in step. */
struct ring {
    u32 base, stage, parity;

    __device__ u32 a() const
    {
        return base + stage * 2 * TILE_BYTES;
    }
    __device__ u32 b() const
    {
        return a() + TILE_BYTES;
    }
    __device__ u32 filled() const
    {
        return base + GM_STAGES * 2 * TILE_BYTES + stage * 16;
    }
    __device__ u32 drained() const
    {
        return filled() + 8;
    }
    __device__ ring next() const
    {
        return stage + 1 == GM_STAGES ? ring{base, 0, parity ^ 1} : ring{base, stage + 1, parity};
    }
};

/* Copies this group's tile of a, and its share of b's tile into every group of the cluster. */
INLINE void fill_stage(ring at, const char *a, const char *b, u32 rank)
{
    const u32 share = TILE_BYTES / GM_CLUSTER;
    barrier_wait(at.drained(), at.parity ^ 1);
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(at.filled()),
                 "n"(2 * TILE_BYTES)
                 : "memory");
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(at.a()),
        "l"(a), "n"(+TILE_BYTES), "r"(at.filled())
        : "memory");
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::"
                 "cluster [%0], [%1], %2, [%3], %4;" ::"r"(at.b() + rank * share),
                 "l"(b + rank * share), "n"(share), "r"(at.filled()),
                 "h"((u16)((1 << GM_CLUSTER) - 1))
                 : "memory");
}

/* ---- tensor cores */

typedef float fragment[64];

#define EIGHT(d, i)                                                                             \
    "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), \
        "+f"(d[i + 6]), "+f"(d[i + 7])
#define REGISTERS(d)                                                                  \
    EIGHT(d, 0), EIGHT(d, 8), EIGHT(d, 16), EIGHT(d, 24), EIGHT(d, 32), EIGHT(d, 40), \
        EIGHT(d, 48), EIGHT(d, 56)

#define WGMMA(type, d, a, b, keeps)                                                               \
    asm volatile("{\n.reg .pred keeps;\nsetp.ne.b32 keeps, %66, 0;\n"                             \
                 "wgmma.mma_async.sync.aligned.m64n128k16.f32." type "." type " {"                \
                 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21," \
                 "%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,"   \
                 "%41,%42,%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,"   \
                 "%60,%61,%62,%63}, %64, %65, keeps, 1, 1, 0, 0;\n}"                              \
                 : REGISTERS(d)                                                                   \
                 : "l"(a), "l"(b), "r"(keeps))

/* Rows of 128 swizzled bytes, in groups of eight that lie 1024 bytes apart. */
INLINE u64 descriptor(u32 address)
{
    return (u64)(1u << 30 | 1024 >> 4) << 32 | 1 << 16 | (address & 0x3ffff) >> 4;
}

/* Starts d += a @ b over one block of depth, or with `restarts`, d = a @ b. */
template <scheme chosen> INLINE void multiply(fragment &d, u32 a, u32 b, bool restarts = false)
{
    UNROLL
    for (int step = 0; step < GM_PLANE_DEPTH / 16; step++) {
        const u64 from_a = descriptor(a) + 2 * step, from_b = descriptor(b) + 2 * step;
        const int keeps = step || !restarts;
        if (chosen == HALVES)
            WGMMA("f16", d, from_a, from_b, keeps);
        else
            WGMMA("bf16", d, from_a, from_b, keeps);
    }
}

/* Keeps the compiler from moving a use of these registers across the neighbouring instruction. */
INLINE void pin(fragment &d)
{
    asm volatile("" : REGISTERS(d)::"memory");
}

#define WGMMA_FENCE() asm volatile("wgmma.fence.sync.aligned;" ::: "memory")
#define WGMMA_COMMIT() asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory")
#define WGMMA_WAIT(pending) asm volatile("wgmma.wait_group.sync.aligned " #pending ";" ::: "memory")

/* Tensor cores truncate as they add, so the product of the leading planes starts afresh in each
 * block and joins the total in ordinary float32.
 *
 * In the float16 scheme the trailing products are too small for that to matter, and wait until the
 * end. The bfloat16 scheme gets data in which a few terms dominate, where SGEMM rounds only a few
 * times. So its trailing sum joins the total in each block, and keeps just what that rounds away.
 *
 * An infinity leaves NaN in the trailing planes; the leading ones alone then have the answer. */
template <scheme chosen>
INLINE void multiply_blocks(fragment &total, ring &at, int blocks, u32 rows)
{
    fragment leading, trailing;
    UNROLL
    for (int i = 0; i < 64; i++)
        total[i] = leading[i] = trailing[i] = 0;

    _Pragma("unroll 1") for (; blocks; blocks--)
    {
        const ring high = at, middle = high.next(), low = middle.next();
        barrier_wait(high.filled(), high.parity);
        pin(leading);
        pin(trailing);
        WGMMA_FENCE();
        multiply<chosen>(leading, high.a() + rows, high.b(), true);
        WGMMA_COMMIT();
        barrier_wait(middle.filled(), middle.parity);
        multiply<chosen>(trailing, high.a() + rows, middle.b());
        multiply<chosen>(trailing, middle.a() + rows, high.b());
        if (chosen == BFLOATS) {
            multiply<chosen>(trailing, middle.a() + rows, middle.b());
            barrier_wait(low.filled(), low.parity);
            multiply<chosen>(trailing, high.a() + rows, low.b());
            multiply<chosen>(trailing, low.a() + rows, high.b());
        }
        WGMMA_COMMIT();

        if (chosen == HALVES) {
            WGMMA_WAIT(1);
            pin(leading);
            UNROLL
            for (int i = 0; i < 64; i++)
                total[i] += leading[i];
            pin(total);
        }
        WGMMA_WAIT(0);
        pin(trailing);
        UNROLL
        for (int plane = 0; plane < planes_of(chosen); plane++, at = at.next())
            if (thread_id() % 32 < GM_CLUSTER)
                barrier_arrive_in(at.drained(), thread_id() % 32);

        if (chosen == BFLOATS) {
            pin(leading);
            UNROLL
            for (int i = 0; i < 64; i++) {
                const float block = leading[i] + (IS_FINITE(trailing[i]) ? trailing[i] : 0),
                            before = total[i];
                total[i] += block;
                trailing[i] = block - (total[i] - before);
            }
        }
    }

    UNROLL
    for (int i = 0; i < 64; i++)
        if (chosen == HALVES && IS_FINITE(total[i]))
            total[i] = fma(trailing[i], 0x1p-11f, total[i]);
}

/* ---- the schedule */

struct job {
    int batch, split, row_tile, column_tile, first_block, blocks;
    scheme chosen;
};

INLINE job job_at(int index, u32 rank, char *guard, const gm_planes_params &p)
{
    job work;
    const int pair = index % p.tile_pairs;
    work.split = index / p.tile_pairs % p.splits;
    work.batch = index / p.tile_pairs / p.splits;
    int pair_row;
    if (p.lower_only) {
        /* Row r of pairs reaches the diagonal with its first 2r + 2 tiles. */
        pair_row = (int)((sqrtf(4.f * pair + 1) - 1) / 2);
        work.column_tile = pair - pair_row * (pair_row + 1);
    } else {
        /* Down a band of rows first, so that the tiles in flight form a square in the cache. */
        const int band_rows = 6, band = pair / (band_rows * p.sides[1].tiles),
                  within = pair % (band_rows * p.sides[1].tiles);
        const int height = MIN(band_rows, p.sides[0].tiles / GM_CLUSTER - band * band_rows);
        pair_row = band * band_rows + within % height;
        work.column_tile = within / height;
    }
    work.row_tile = pair_row * GM_CLUSTER + rank;
    work.first_block = work.split * p.span;
    work.blocks = MIN(p.span, p.blocks - work.first_block);
    work.chosen = scheme_of(guard, p, work.batch);
    return work;
}

INLINE void store_tile(const fragment &total, const job &work, char *c, char *guard, char *planes,
                       const gm_planes_params &p)
{
    const int warp = thread_id() / 32 - 4, lane = thread_id() % 32;
    const int row = work.row_tile * TILE + warp * 16 + lane / 4,
              column = work.column_tile * TILE + lane % 4 * 2;
    if (p.splits > 1) {
        UNROLL
        for (int i = 0; i < 32; i++)
            partial_sums(planes, p, work.batch, work.split, row + i % 2 * 8,
                         column)[i / 2 * 4] = {total[2 * i], total[2 * i + 1]};
        return;
    }
    const row_writer rows[2] = {{c, guard, p, work.batch, row}, {c, guard, p, work.batch, row + 8}};
    int2 shifts[16];
    UNROLL
    for (int j = 0; j < 16; j++)
        shifts[j] = column_shifts(guard, p, work.batch, column + 8 * j);
    UNROLL
    for (int i = 0; i < 32; i++)
        rows[i % 2].store(p.product.c, column + i / 2 * 8, shifts[i / 2],
                          {total[2 * i], total[2 * i + 1]});
}

extern "C" __global__ __cluster_dims__(GM_CLUSTER, 1, 1)
    __launch_bounds__(GM_GEMM_THREADS,
                      1) void gm_planes_gemm(const char *a, const char *b, char *c, char *guard,
                                             char *planes,
                                             const __grid_constant__ gm_planes_params p)
{
    begin_kernel();
    extern __shared__ char shared[];
    ring at = {((u32)__cvta_generic_to_shared(shared) + 1023) & ~1023u, 0, 0};
    const u32 rank = group_id() % GM_CLUSTER;
    const int warpgroup = __shfl_sync(~0u, thread_id() / 128, 0);
    const int first = group_id() / GM_CLUSTER, step = gridDim.x / GM_CLUSTER,
              jobs = p.tile_pairs * p.splits * p.batch;

    if (thread_id() < GM_STAGES) {
        const ring stage = {at.base, (u32)thread_id(), 0};
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(stage.filled()));
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(stage.drained()),
                     "n"(8 * GM_CLUSTER));
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    cluster_barrier();

    if (warpgroup == 0) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        for (int index = first; thread_id() == 0 && index < jobs; index += step) {
            const job work = job_at(index, rank, guard, p);
            const i64 skipped = (i64)work.first_block * planes_of(work.chosen) * TILE_BYTES;
            const char *from_a = planes_of_tile(planes, p, 0, work.batch, work.row_tile) + skipped;
            const char *from_b =
                planes_of_tile(planes, p, 1, work.batch, work.column_tile) + skipped;
            _Pragma("unroll 1") for (i64 i = 0; i < work.blocks * planes_of(work.chosen);
                                     i++, at = at.next())
                fill_stage(at, from_a + i * TILE_BYTES, from_b + i * TILE_BYTES, rank);
        }
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
        const u32 rows = (warpgroup - 1) * (TILE_BYTES / 2);
        for (int index = first; index < jobs; index += step) {
            const job work = job_at(index, rank, guard, p);
            fragment total;
            if (work.chosen == HALVES)
                multiply_blocks<HALVES>(total, at, work.blocks, rows);
            else
                multiply_blocks<BFLOATS>(total, at, work.blocks, rows);
            store_tile(total, work, c, guard, planes, p);
        }
    }
    cluster_barrier(); /* no group may leave while another can still signal its barriers */
}
#endif
