/* A term: a typed elementwise formula over arrays and scalars, built on the caller's stack. */
#pragma once

#include "array/array.h"
#include "base/operations.h"

typedef enum {
    GM_TERM_ARRAY,
    GM_TERM_SCALAR,
    GM_TERM_CALL,
    GM_TERM_POSITION, /* `scalar` plus an item's flat index; only an expression's root */
    GM_TERM_PICK,     /* the item `offset` bytes from that of a computed `base`; never deferred */
} gm_term_kind;

typedef struct gm_term {
    gm_term_kind kind;
    gm_dtype dtype; /* what it yields. Items or a result of another type are cast to this. */
    union {
        const gm_array *array;
        gm_scalar scalar;
        struct {
            const gm_array *base;
            const struct gm_term *offset;
        };
        struct {
            gm_op op;
            gm_dtype result;
            const struct gm_term *inputs[GM_MAX_INPUTS];
        };
    };
} gm_term;

static inline gm_term gm_term_array(const gm_array *array, gm_dtype dtype)
{
    return (gm_term){GM_TERM_ARRAY, dtype, .array = array};
}

static inline gm_term gm_term_scalar(gm_scalar scalar, gm_dtype dtype)
{
    return (gm_term){GM_TERM_SCALAR, dtype, .scalar = scalar};
}

/* An operation whose two inputs and result have one type. */
static inline gm_term gm_term_binary(gm_op op, const gm_term *a, const gm_term *b)
{
    return (gm_term){GM_TERM_CALL, a->dtype, .op = op, .result = a->dtype, .inputs = {a, b}};
}

/* The shape that the term's arrays broadcast to, and NumPy's order for a result of that shape. */
gm_status gm_term_shape(gm_layout *shape, gm_order *, const gm_term *);

/* Refuses freed arrays, arrays of another context, and types that the device lacks. */
gm_status gm_term_check(const gm_term *, const gm_context *);

/* The same, and refuses arrays that do not broadcast to the destination. */
gm_status gm_term_check_assignment(const gm_term *, const gm_array *destination);

gm_status gm_fail_mixed_devices(const gm_context *, const gm_context *);
