/* A product with one thread for each entry, for stacks of tiny matrices and for a very short k. */

KERNEL(GM_GROUP_THREADS)
gm_product_direct(GLOBAL const char *a, GLOBAL const char *b, GLOBAL char *c,
                  const gm_product_params p)
{
    begin_kernel();
    u32 index = group_id() * GM_GROUP_THREADS + thread_id();
    if (index >= p.count)
        return;
    const u32 column = take(&index, p.columns), row = take(&index, p.rows), batch = index;
    a += p.a.offset + batch * p.a.batch_stride + row * p.a.line_stride;
    b += p.b.offset + batch * p.b.batch_stride + column * p.b.line_stride;
    c += p.c.offset + batch * p.c.batch_stride + row * p.c.row_stride + column * p.c.column_stride;

    number sum = zero();
    _Pragma("unroll 4") for (int left = (int)p.k; left;
                             left--, a += p.a.depth_stride, b += p.b.depth_stride) sum =
                multiply_add(sum, widen(AT(const item, a)), widen(AT(const item, b)));
    AT(item, c) = blend(sum, c, p.c);
}
