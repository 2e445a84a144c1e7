/* What gpumat.kernel and gpumat.cuda.Module share. */
#pragma once

#include "python/binding.h"

#include "ops/custom.h"

/* The rank of a bare pointer. A scalar's is 0. */
enum { GMPY_ANY_RANK = -1, GMPY_MAX_VARIABLES = 8 };

/* A parameter, or one field of a struct. The class Slot in gpumat/_signature.py explains these. */
typedef struct {
    PyObject *name, *field;
    int position, variable, rank, is_const, nbytes;
    bool is_typed;
    gm_dtype dtype;
} gmpy_parameter;

typedef struct {
    PyObject *owner, *name; /* the first keeps every other object alive */
    int positions, count;
    gmpy_parameter *parameters;
} gmpy_signature;

/* From a tuple of the name, the number of arguments, and the slots. Close it even if this fails. */
int gmpy_signature_open(gmpy_signature *, PyObject *description);
void gmpy_signature_close(gmpy_signature *);

typedef struct {
    const gmpy_signature *signature;
    gm_context *context;
    int count;
    gm_dtype variables[GMPY_MAX_VARIABLES]; /* the type parameters; GM_DTYPE_COUNT if not used */
    PyObject *objects[GM_MAX_ARGUMENTS], *matrices[GM_MAX_ARGUMENTS];
    gm_argument arguments[GM_MAX_ARGUMENTS];
} gmpy_call;

/* Checks the arguments, and uploads those on the host. With no context, the first matrix decides.
 * Close it even if this fails. */
int gmpy_call_open(gmpy_call *, const gmpy_signature *, PyObject *arguments, gm_context *);
/* If `result`, that of the work, is 0, writes NumPy's arrays back and returns None. */
PyObject *gmpy_call_close(gmpy_call *, int result);
