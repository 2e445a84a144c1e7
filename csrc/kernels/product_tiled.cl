/* A tiled matrix product: one group for each tile of c and each split of k. */

GROUP_KERNEL
gm_product_tiled(GLOBAL const char *a, GLOBAL const char *b, GLOBAL char *c,
                 const gm_product_params p)
{
    begin_kernel();
    DECLARE_TILE(tile);
    u32 index = group_id();
    const u32 split = take(&index, p.splits);
    const i64 column = (i64)take(&index, p.columns) * BN, row = (i64)take(&index, p.rows) * BM;
    const u32 batch = index;
    const i64 start = split * p.span;
    multiply_tile(&tile, a + p.a.offset + batch * p.a.batch_stride + start * p.a.depth_stride,
                  b + p.b.offset + batch * p.b.batch_stride + start * p.b.depth_stride,
                  c + p.c.offset + batch * p.c.batch_stride + split * p.split_stride, p, row,
                  (int)MIN(p.a.lines - row, BM), column, MIN(p.k - start, p.span));
}
