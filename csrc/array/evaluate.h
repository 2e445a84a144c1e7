/* Running pending work, and writing to arrays. None of this is for the cpu device, except where
 * nothing is pending. */
#pragma once

#include "array/term.h"
#include "jit/program.h"

/* Makes sure that the buffer's work has been launched. On failure it stays pending. */
gm_status gm_compute(gm_buffer *);
/* The same for an array that is about to be read, which must not have been freed. */
gm_status gm_begin_read(const gm_array *);

gm_status gm_compute_readers(gm_buffer *);
/* The write gate: pending results that read the buffer are computed first, and so is the buffer. */
gm_status gm_begin_write(const gm_array *);

/* Computes every pending result that has an owner. */
gm_status gm_compute_all(gm_context *);

/* Call before taking or promising memory, and never while a plan is open. If pending work keeps
 * too much alive, or enough to matter for this request, that work runs now. */
gm_status gm_make_room(gm_context *, int64_t nbytes);

/* Writes the term, of the destination's type, as if all of it were read first. */
gm_status gm_assign(const gm_array *destination, const gm_term *);
/* Casts and broadcasts. */
gm_status gm_copy(const gm_array *destination, const gm_array *source);
gm_status gm_fill_zero(const gm_array *destination);

/* Hands `run` a program that yields the term in the step `value`, for it to finish and launch.
 * If it declines, it gets a smaller program. */
typedef gm_status (*gm_consumer)(gm_program *, int value, void *job);
gm_status gm_consume(gm_context *, const gm_term *, const gm_layout *shape, gm_consumer run,
                     void *job);
