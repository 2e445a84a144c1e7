/* Copies the lower triangle of each square matrix over its upper one. */

#define TILE GM_MIRROR_TILE

KERNEL(GM_GROUP_THREADS) gm_mirror(GLOBAL char *c, const gm_mirror_params p)
{
    begin_kernel();
    SHARED item tile[TILE][TILE + 1];
    u32 index = group_id();
    const i64 left = (i64)take(&index, p.tiles) * TILE, top = (i64)take(&index, p.tiles) * TILE;
    const int across = thread_id() % TILE, first = thread_id() / TILE;
    c += p.c.offset + index * p.c.batch_stride;

    UNROLL
    for (int step = 0; step < TILE; step += GM_GROUP_THREADS / TILE) {
        const i64 row = top + first + step, column = left + across;
        if (row < p.n && column < row)
            tile[first + step][across] =
                AT(item, c + row * p.c.row_stride + column * p.c.column_stride);
    }
    group_barrier();
    UNROLL
    for (int step = 0; step < TILE; step += GM_GROUP_THREADS / TILE) {
        const i64 row = left + first + step, column = top + across;
        if (column < p.n && row < column)
            AT(item, c + row * p.c.row_stride + column * p.c.column_stride) =
                tile[across][first + step];
    }
}
