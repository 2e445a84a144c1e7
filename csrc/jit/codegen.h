/* Writing the table's operations as functions in a kernel's source. */
#pragma once

#include "jit/program.h"

typedef struct {
    gm_text *text;
    const gm_program_key *key; /* if a program is being written */
    bool has_library[GM_DTYPE_COUNT], has_random;
} gm_writer;

void gm_write_operation(gm_writer *, const char *name, gm_op, gm_dtype result,
                        const gm_dtype *inputs);
void gm_write_cast(gm_writer *, const char *name, gm_dtype to, gm_dtype from);
