/* The parameter structs of the portable kernels. The host and the kernels both read this file. */
#ifndef GM_KERNEL_PARAMS
#define GM_KERNEL_PARAMS

enum { GM_GROUP_THREADS = 256 };

/* For n < 2^31, n / length is (mul_hi(n, magic) + n) >> shift. */
typedef struct {
    i64 length;
    u32 magic, shift;
} gm_divider;

enum { GM_MAP_TILE = 16 }; /* patches along each side of a tile */

typedef struct {
    i64 patches;
    i64 lane_extent, row_extent; /* the lengths of the last axis and the one before, in items */
} gm_map_head;

/* Counts along the axis that has lanes are in packs. */
typedef struct {
    i64 outputs, items; /* how many results, and how many items go into each */
    i64 lane_extent;
    i64 span, split_stride; /* the items in one split, and the bytes between splits' results */
    i64 identity[2], divisor;
    i32 output_threads, item_threads; /* how a group's threads are dealt out */
    gm_divider neighbours;            /* whichever of those two runs along memory */
    gm_divider tiles;                 /* groups for each split */
} gm_reduce_head;

/* An input of a product is a stack of lines, each k deep: the rows of a, or the columns of b. */
typedef struct {
    i64 offset, batch_stride, line_stride, depth_stride;
    i64 lines;
    i32 packed;      /* 16-byte loads are aligned and contiguous */
    i32 along_depth; /* neighbours in memory are neighbours in a line */
} gm_factor_params;

typedef struct {
    i64 offset, batch_stride, row_stride, column_stride;
    i64 alpha[2], beta[2];
    i32 scales, accumulates; /* alpha is not 1; beta is not 0 */
    i32 packed, unused;
} gm_result_params;

typedef struct {
    gm_factor_params a, b;
    gm_result_params c;
    i64 k, span, split_stride;
    gm_divider columns, rows, splits; /* of tiles, or in the direct kernel of items */
    i64 count;
} gm_product_params;

enum { GM_MIRROR_TILE = 32 };

typedef struct {
    gm_result_params c;
    i64 n;
    gm_divider tiles;
} gm_mirror_params;

#endif
