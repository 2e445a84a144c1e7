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

enum { GM_TENSOR_SHARED_BYTES = 74 << 10 }; /* three groups fit on one processor */

enum { GM_MIRROR_TILE = 32 };

typedef struct {
    gm_result_params c;
    i64 n;
    gm_divider tiles;
} gm_mirror_params;

typedef struct {
    i64 offset, outer_stride, step, inner_stride, packed;
} gm_scan_operand;

typedef struct {
    gm_scan_operand in, out, carries;
    i64 lines, inner, n, span;
    i32 team, side_by_side; /* threads on one line, and lines in one group */
    i32 along_lines;        /* neighbouring threads take neighbouring lines */
    u32 tiles;              /* groups for each split */
} gm_scan_params;

typedef struct {
    i64 offset, row_stride, step, rows, n;
    i64 last[2], cuts_per_digit;
    gm_divider places; /* that a row has in a tile: `team` runs */
    i32 team;
    u32 tiles_per_row, tiles_per_piece, shift;
} gm_sort_params;

/* With a power of two, a search's first probes would all fall in one bank of shared memory. */
enum { GM_SEARCH_SAMPLES = 750 };

typedef struct {
    i64 sorted_offset, sorted_step, n, wanted_offset, wanted_step, count, from_right;
    i64 span, gap; /* the wanted items of one group, and the sorted ones from sample to sample */
} gm_search_params;

typedef struct {
    i64 offset, batch_stride, row_stride, column_stride;
} gm_stack_params;

typedef struct {
    gm_stack_params a, b, x;
    i64 batch;
    i32 n, sides;
    i32 team, across; /* threads on one matrix, and of those on one row */
    i32 matrices_per_group, inverts;
} gm_small_linalg_params;

typedef struct {
    i64 count, span;    /* indices in all, and in a group */
    gm_divider axes[2]; /* after the first */
} gm_custom_head;

#endif
