/* What the portable tiles and those on tensor cores share. */
#pragma once

#include "ops/matmul/product.h"

/* `slices` teams of `ty` by `tx` threads, each with `tm` by `tn` sums. */
typedef struct {
    uint8_t ty, tx, tm, tn, slices;
    uint16_t depth_bytes; /* of one line of a block, in shared memory */
} gm_tile_shape;

typedef struct {
    int64_t depth; /* of a block, in items */
    int pack_bytes;
} gm_tile_loads;

typedef struct {
    const gm_product *product;
    int64_t is_loose[2]; /* a or b costs more to load than its size says */
    const gm_tile_shape *shape;
    int64_t splits, depth;
    int64_t groups, waves; /* of the busiest processor */
} gm_tile_work;

typedef struct gm_tiles {
    gm_recipe recipe; /* which writes with gm_tiles_write_kernel */
    const char *source;
    const gm_tile_shape *shapes;
    int shape_count;
    int most_sum_bytes;  /* that one thread can keep */
    int largest_cluster; /* so many splits need no second launch to add them up */
    gm_tile_loads (*loads_of)(const gm_tile_shape *, gm_dtype);
    /* The processors' time, if memory took none. */
    double (*busy_seconds)(const gm_tile_work *);
    /* The search takes a tenth as long as a small product, and programs repeat their shapes. */
    struct {
        int64_t key[9];
        gm_choice choice;
        double seconds;
    } known[64];
} gm_tiles;

extern gm_tiles gm_portable_tiles;

static inline int64_t gm_tile_rows(const gm_tile_shape *shape)
{
    return (int64_t)shape->ty * shape->tm;
}

static inline int64_t gm_tile_columns(const gm_tile_shape *shape)
{
    return (int64_t)shape->tx * shape->tn;
}

/* By a power of two. */
static inline int64_t gm_pieces(int64_t length, int64_t piece)
{
    return (length + piece - 1) >> gm_ceil_log2(piece);
}

/* For a path's two functions. The first fills in `work` from its shape on. */
double gm_tiles_estimate(gm_tiles *, gm_choice *, gm_tile_work *, const gm_device *);
gm_status gm_tiles_run(const gm_product *, const void *choice);

void gm_tiles_write_kernel(gm_text *, const void *key);
/* Appends what defines `multiply_tile`. It must follow gm_product_write_arithmetic. */
void gm_tiles_write(gm_text *, const gm_tiles *, gm_dtype, const gm_tile_shape *,
                    bool a_along_depth, bool b_along_depth, bool is_partial);
