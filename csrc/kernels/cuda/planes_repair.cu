/* Computes, in plain float32, the rows of c that the guard kept from the tensor cores. For the
 * columns, the host passes the transposed product. */

GROUP_KERNEL
gm_planes_repair(const char *a, const char *b, char *c, char *guard, char *planes,
                 const __grid_constant__ gm_planes_params p)
{
    begin_kernel();
    SHARED tile_memory tile;
    const gm_product_params &product = p.product;
    const int groups = gridDim.x / p.batch, batch = group_id() / groups;
    const i64 list = 2 * batch + scheme_of(guard, p, batch);
    const int count = array_at<i32>(guard, p.guard[0].counts)[list];
    const i32 *rows = array_at<i32>(guard, p.guard[0].lists) + list * product.a.lines;
    /* Where a repaired row meets a repaired column, the entry must be updated only once. */
    const i32 *skipped =
        p.repairs_columns ? array_at<i32>(guard, p.guard[1].shifts) + batch * product.b.lines : 0;

    const i64 row_tiles = (count + BM - 1) / BM,
              tiles = row_tiles * ((product.b.lines + BN - 1) / BN);
    for (i64 index = group_id() % groups; index < tiles; index += groups) {
        const i64 row = index % row_tiles * BM;
        multiply_tile(&tile, a + product.a.offset + batch * product.a.batch_stride,
                      b + product.b.offset + batch * product.b.batch_stride,
                      c + product.c.offset + batch * product.c.batch_stride, product, row,
                      (int)MIN(count - row, BM), index / row_tiles * BN, product.k, rows, skipped);
    }
}
