/* Running users' own kernels. */
#pragma once

#include "array/array.h"
#include "jit/program.h"

enum { GM_MAX_ARGUMENTS = 96 };

/* A matrix, or with no `array` a value. */
typedef struct {
    const gm_array *array;
    bool is_written;
    gm_scalar scalar;
    const void *bytes; /* if set, the value is here and not in `scalar` */
    int nbytes;
} gm_argument;

/* The pieces of a kernel's text around kernels/custom_loop.cl. It lasts as long as the process, and
 * its address is its identity. */
typedef struct {
    const char *label, *head, *tail;
} gm_custom_source;

/* Runs a body once for each index of `over`, which has one to three axes. On cpu, `is_serial` asks
 * for one thread and C order. */
gm_status gm_custom_loop(gm_context *, const gm_custom_source *, const gm_layout *over,
                         bool is_serial, const gm_argument *, int count);

/* Launches a function of a module, with each matrix as the address of its first item. */
gm_status gm_custom_launch(gm_context *, const gm_kernel *, const char *label, const gm_grid *,
                           const gm_argument *, int count);
