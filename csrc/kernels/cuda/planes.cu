/* What the kernels of the float32 product on tensor cores share.
 *
 * A complex product runs as a real one: a is read as m by 2k, and each column of b becomes the two
 * columns (re, -im) and (im, re), which yield the real and imaginary parts side by side. */

#define PARTS (COMPLEX ? 2 : 1)

/* Two float16 planes need three products; three bfloat16 planes need six, and take any data. */
enum scheme { HALVES, BFLOATS };

template <typename T> INLINE T *array_at(char *workspace, i64 offset)
{
    return (T *)(workspace + offset);
}

/* Repairing a line costs about 24 times what the float16 scheme spends on it, and the bfloat16
 * scheme costs twice. Every kernel works the choice out again, so the host never has to wait. */
INLINE scheme scheme_of(char *guard, const gm_planes_params &p, int batch)
{
    const int2 rows = array_at<int2>(guard, p.guard[0].counts)[batch];
    const int2 columns = array_at<int2>(guard, p.guard[1].counts)[batch];
    const i64 m = p.product.a.lines, n = p.product.b.lines;
    return 24 * ((rows.x - rows.y) * n + (columns.x - columns.y) * m) > m * n ? BFLOATS : HALVES;
}

INLINE int planes_of(scheme chosen)
{
    return chosen == HALVES ? 2 : 3;
}

INLINE char *planes_of_tile(char *planes, const gm_planes_params &p, int side, int batch, int tile)
{
    const i64 index = (i64)batch * p.sides[side].tiles + tile;
    return planes + p.sides[side].planes + index * p.blocks * (GM_MAX_PLANES * GM_PLANE_TILE_BYTES);
}

/* For an exponent in [-126, 127]. */
INLINE float power_of_two(int exponent)
{
    return as_float((u32)(exponent + 127) << 23);
}
