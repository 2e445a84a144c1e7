/* The parameters of the float32 product on tensor cores. The host and the kernels both read this
 * file. docs/matmul.md explains the method. */
#ifndef GM_PLANES_PARAMS
#define GM_PLANES_PARAMS

enum {
    GM_PLANE_LINES = 128, /* a plane is stored in tiles of 128 lines by 64 16-bit values */
    GM_PLANE_DEPTH = 64,
    GM_PLANE_TILE_BYTES = GM_PLANE_LINES * GM_PLANE_DEPTH * 2,
    GM_MAX_PLANES = 3,
    GM_SOURCE_LINES = 64, /* lines that one group of the scan or the split takes */
    GM_CLUSTER = 2,       /* groups that share their tiles of b */
    GM_STAGES = 7,
    GM_GEMM_THREADS = 384,
    GM_GEMM_SHARED_BYTES = GM_STAGES * 2 * GM_PLANE_TILE_BYTES + 2048,
    GM_REPAIRED = 1 << 20, /* in place of a line's shift: the repair kernel computes this line */
};

/* What the guard knows of one input. Offsets are into the guard's workspace. */
typedef struct {
    i64 summaries; /* uint4 [batch][part][line], from the scan */
    i64 verdicts;  /* i32 [batch][line] */
    i64 shifts;    /* i32 [batch][line]: each line was scaled by 2^shift */
    i64 counts;    /* i32 [batch][scheme]: lines that each scheme cannot take */
    i64 lists;     /* i32 [batch][scheme][line]: which those are */
} gm_guard_offsets;

/* The lines and matrices of one input that a panel covers, and where their planes lie. */
typedef struct {
    i64 planes; /* [batch][tile][block of depth][plane], into the planes' workspace */
    i32 first_line, lines;
    i32 tiles;
    i32 groups; /* of the scan or the split that work on this input */
} gm_panel_side;

typedef struct {
    gm_product_params product;
    gm_guard_offsets guard[2];
    gm_panel_side sides[2];
    i64 partials; /* f32 [batch][split][row][column], into the planes' workspace */
    i32 batch;
    i32 blocks;           /* of depth, in all */
    i32 parts, part_span; /* how the scan divides those blocks */
    i32 splits, span;     /* and how the product does */
    i32 tile_pairs;       /* what a cluster takes at a time; this many for each matrix and split */
    i32 lower_only;
    i32 repairs_columns, unused;
} gm_planes_params;

#endif
