/* What the files of the binding share. Only this folder includes Python's or NumPy's headers.
 *
 * Functions that return an object give a new reference or null; those that return an int give 0 or
 * -1. Either way, a failure has set a Python exception. */
#pragma once

#include "python/counting.h"

#include <stdio.h>
#include <string.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL gmpy_numpy_api
#ifndef GMPY_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "array/term.h"

/* gpumat has one set of devices for the process, so it has one state too. */
typedef struct {
    PyTypeObject *matrix_type, *device_type, *ufunc_type;
    PyObject *numpy, *compile_error;
    PyObject *hooks;     /* a dict that the Python package fills; see gmpy_call_hook */
    PyObject *ufuncs;    /* a dict from NumPy's ufuncs to ours */
    PyObject *functions; /* and one from NumPy's other functions */
    PyObject *quiet;     /* a contextvars.Context in which NumPy ignores floating-point errors */
    PyArray_Descr *descrs[GM_DTYPE_COUNT];
} gmpy_state;

extern gmpy_state gmpy;

typedef struct {
    PyObject_HEAD
    gm_array array;
    bool is_readonly;
    bool is_locked; /* read-only by setflags(), which can therefore undo it */
    bool is_view;   /* of memory that was another array's first */
    bool is_scalar; /* acts as NumPy's scalars do: immutable and hashable */
    PyObject *weak_references;
    gm_block *exported; /* kept for whoever read its __cuda_array_interface__ */
} gmpy_matrix;

static inline bool gmpy_is_matrix(PyObject *object)
{
    return Py_TYPE(object) == gmpy.matrix_type;
}

static inline gm_array *gmpy_array(PyObject *matrix)
{
    return &((gmpy_matrix *)matrix)->array;
}

static inline gm_context *gmpy_context(PyObject *matrix)
{
    return gm_array_context(gmpy_array(matrix));
}

/* A row of a method table, for a function that takes keywords. */
#define GMPY_WITH_KEYWORDS(name, function, doc) \
    {name, (PyCFunction)(void (*)())(function), METH_VARARGS | METH_KEYWORDS, doc}
/* A function whose usual call, with one matrix `a`, takes less time than packing its arguments
 * would. That call gives `quick`, and any other goes to `general`. The second macro is its row. */
#define GMPY_DEFINE_QUICK(name, quick, general)                                              \
    static PyObject *name(PyObject *module, PyObject *const *given, Py_ssize_t count,        \
                          PyObject *names)                                                   \
    {                                                                                        \
        PyObject *a = count == 1 && !names && gmpy_is_matrix(given[0]) ? given[0] : nullptr; \
        return a ? (quick) : gmpy_call_packed(general, #name, given, count, names);          \
    }
#define GMPY_QUICK(name, doc) \
    {#name, (PyCFunction)(void (*)())(name), METH_FASTCALL | METH_KEYWORDS, #name doc}
#define GMPY_KEYWORDS(...) ((char *[]){__VA_ARGS__, nullptr})

/* ---- runtime.c */

/* Raises the exception that goes with a failed status. */
int gmpy_raise(gm_status);

static inline int gmpy_check(gm_status status)
{
    return status ? gmpy_raise(status) : 0;
}

/* Memory that other libraries lent us and can have back, for gmpy_repay_loans in loans.c. */
extern void *gmpy_ended_loans;
void gmpy_repay_loans();

static inline int gmpy_leave(gm_context *context, gm_status status)
{
    int result = gmpy_check(status);
    gm_context_leave(context);
    if (gmpy_ended_loans)
        gmpy_repay_loans();
    return result;
}

/* Makes one call to the core, holding the context. */
#define GMPY_RUN(context, call) \
    (gmpy_check(gm_context_enter(context)) ? -1 : gmpy_leave(context, call))

/* Calls what the Python package registered under this name. `format` must build a tuple. */
PyObject *gmpy_call_hook(const char *name, const char *format, ...);
int gmpy_raise_axis_error(long axis, int ndim);
int gmpy_runtime_init(PyObject *module);

/* ---- device.c */

/* The device that an argument names. Null and None name the current one. */
gm_context *gmpy_parse_device(PyObject *);
/* That of the first matrix in a tuple, or in the lists that it holds, or else the current one. */
gm_context *gmpy_context_among(PyObject *values);
/* As a with statement does. */
int gmpy_enter_device(gm_context *);
void gmpy_exit_device();
int gmpy_device_init(PyObject *module);

/* ---- arguments.c */

/* False, with no exception, for a type that gpumat does not have. */
bool gmpy_find_dtype(gm_dtype *out, PyArray_Descr *);
int gmpy_parse_dtype(gm_dtype *out, PyObject *);
/* For callers that ask for particular bytes, and so cannot have a byte order ignored. */
int gmpy_parse_native_dtype(gm_dtype *out, PyObject *);
/* Extents may be negative. */
int gmpy_parse_shape(gm_layout *out, PyObject *);
int gmpy_parse_axis(int *out, PyObject *, int ndim);
/* As a reduction takes them: one axis, a tuple, or None for every axis. */
int gmpy_parse_axes(gm_axes *out, PyObject *, int ndim);

typedef struct {
    int count;
    gm_order order;
    gm_axes set;
} gmpy_axis_list;

/* The same from any sequence, with their order. */
int gmpy_parse_axis_list(gmpy_axis_list *out, PyObject *, int ndim);
/* Every axis once. None means C order. */
int gmpy_parse_permutation(gm_order *out, PyObject *, int ndim);
/* An order argument as one capital letter: `usual` for null, and 0 for any longer text. */
char gmpy_order_letter(const char *given, char usual);
/* "K" and "A" go by `like`. Null means "K". */
int gmpy_parse_order(gm_order *out, const char *letter, const gm_layout *like, int itemsize);
/* Whether the array has that order without a copy, or -1. */
int gmpy_has_order(const gm_array *, const char *letter);
int gmpy_check_cast(gm_dtype from, gm_dtype to, NPY_CASTING, const char *function);
int gmpy_check_ndim(int64_t ndim);
PyObject *
gmpy_call_packed(PyObject *(*function)(const char *name, PyObject *arguments, PyObject *keywords),
                 const char *name, PyObject *const *given, Py_ssize_t count, PyObject *names);
PyObject *gmpy_tuple_of(const int64_t *values, int count);

/* ---- matrix.c */

/* Takes over the array's share of its buffer, also when it fails. */
PyObject *gmpy_wrap(const gm_array *);
/* Marks a fresh result as a scalar if it has no axes. Passes null on. */
PyObject *gmpy_scalar_if_0d(PyObject *matrix);
PyObject *gmpy_empty(gm_context *, gm_dtype, const gm_layout *shape, const gm_order *);
PyObject *gmpy_copy(const gm_array *, gm_dtype, const gm_order *);
/* DeviceMatrix(source, dtype, device, order=order), for a source that has been recognized. */
PyObject *gmpy_construct(PyObject *source, PyObject *dtype, PyObject *device, const char *order);
int gmpy_check_writable(PyObject *matrix);
int gmpy_matrix_init(PyObject *module);

/* ---- scalar.c */

/* Whether it is a matrix that stands for one of NumPy's integer scalars. */
bool gmpy_is_integer_scalar(PyObject *);

/* ---- convert.c */

/* A matrix as it is, and a copy of anything else. */
PyObject *gmpy_asarray(PyObject *);

/* ---- host.c */

/* Anything array-like as an ndarray that gpumat can hold. `dtype`, which may be null, guides the
 * conversion of sequences; an ndarray keeps its own type where it can. */
PyArrayObject *gmpy_host_array(PyObject *, const gm_dtype *dtype);
/* Whether it is of that subclass of ndarray. The module is not imported. */
bool gmpy_is_array_of(PyObject *, const char *module_name, const char *class_name);
/* A copy on the device. */
PyObject *gmpy_upload(gm_context *, PyArrayObject *, gm_dtype, const char *order);
/* For reading during one call: on cpu this shares the array's memory. */
PyObject *gmpy_lend(gm_context *, PyArrayObject *);
/* A new reference to a matrix, or any array-like lent to the context; null means the current one.
 */
PyObject *gmpy_as_matrix(PyObject *, gm_context *);
/* Writes a scalar or any array-like, as `array[...] = value` does. */
int gmpy_assign_object(const gm_array *, PyObject *value);
PyObject *gmpy_download(const gm_array *);
/* For `mark`, see array/transfer.h. */
int gmpy_upload_into(const gm_array *, PyArrayObject *, int64_t mark);
int gmpy_download_into(PyArrayObject *, const gm_array *, int64_t mark);

/* An `out=` argument. Work on an ndarray goes through a matrix that stands in for it. */
typedef struct {
    PyObject *given, *matrix;
} gmpy_destination;

int gmpy_destination_open(gmpy_destination *, PyObject *given, gm_context *, bool is_read);
/* Returns what was given if `result`, that of the work, is 0. */
PyObject *gmpy_destination_close(gmpy_destination *, int result);

/* ---- loans.c */

typedef struct {
    gm_context *context;
    char *address; /* of the first item */
    gm_dtype dtype;
    gm_layout layout; /* of a valid shape; the offset is not used */
    bool is_readonly;
} gmpy_loan;

/* What is wrong with the offer, as the end of a sentence, or null. */
const char *gmpy_loan_problem(const gmpy_loan *);
/* A matrix over the memory. `repay` is called when that is no longer used, also if this fails. */
PyObject *gmpy_borrow(const gmpy_loan *, void (*repay)(void *lender), void *lender);
/* A matrix over another library's GPU array, and any other object as it is. */
PyObject *gmpy_recognize(PyObject *);

/* ---- forward.c: the cpu device's work, done by NumPy */

/* An ndarray over the same memory, which it keeps alive. */
PyObject *gmpy_host_view(const gm_array *);
/* An ndarray over a block of host memory, taking over one reference to it. With no block, NumPy
 * allocates. */
PyObject *gmpy_ndarray_over(gm_block *, gm_dtype, const gm_layout *);
/* An ndarray that does not keep its memory alive, or with new memory if `first` is null. */
PyObject *gmpy_ndarray_at(void *first, gm_dtype, const gm_layout *, int flags);
void gmpy_layout_of(gm_layout *out, PyArrayObject *);
/* A cpu matrix over an ndarray's memory. With `is_ours`, that memory counts as gpumat's. */
PyObject *gmpy_adopt(gm_context *, PyArrayObject *, bool is_ours);
/* Adopts what NumPy returned, and takes over that reference. Passes null on. */
PyObject *gmpy_adopt_result(gm_context *, PyObject *result);
/* Calls the first of `call`'s items with the others, with floating-point warnings off. Takes over
 * the tuple, and passes null on. */
PyObject *gmpy_call_quietly(PyObject *call, PyObject *keywords);

/* These two evaluate a term on any device. `order` may be null, for NumPy's choice. */
PyObject *gmpy_evaluate(gm_context *, const gm_term *, const gm_order *order);
int gmpy_assign(const gm_array *destination, const gm_term *);

/* ---- operands.c */

/* A Python number has no dtype of its own, and takes that of the other operand where it can. */
enum { GMPY_WEAK_INT = GM_DTYPE_COUNT, GMPY_WEAK_FLOAT, GMPY_WEAK_COMPLEX, GMPY_TYPE_COUNT };

typedef struct {
    PyObject *object; /* a matrix, or a scalar that the host has */
    int type;
} gmpy_operand;

/* The context of the first matrix among the objects, any of which may be null, or else the current
 * one. */
gm_context *gmpy_common_context(PyObject *const *objects, int count);
/* On failure, none is left to release. */
int gmpy_operands_open(gmpy_operand *out, PyObject *const *objects, int count, gm_context *);
void gmpy_operands_close(gmpy_operand *, int count);
int gmpy_operand_term(gm_term *out, const gmpy_operand *, gm_dtype);
int gmpy_pack_scalar(gm_scalar *out, gm_dtype, PyObject *);

/* The types of an operation's inputs and result, as NumPy chooses them. */
typedef struct {
    uint8_t inputs[2], result;
    bool is_known;
} gmpy_loop;

/* `dtype` is the ufunc's argument of that name, or null. */
int gmpy_resolve(gmpy_loop *out, gm_op, int first_type, int second_type, PyObject *dtype,
                 NPY_CASTING);
int gmpy_promote(gm_dtype *out, int first_type, int second_type);

/* The ufunc behind each operation, and which of its outputs that is. */
typedef struct {
    PyObject *ufunc;
    int output, outputs;
} gmpy_numpy_op;

extern gmpy_numpy_op gmpy_numpy_ops[GM_OP_COUNT];
int gmpy_operands_init();
int gmpy_own_ufuncs_init();

/* ---- ufunc.c */

typedef struct {
    PyObject *out, *where, *dtype; /* each may be null */
    NPY_CASTING casting;
} gmpy_options;

/* `options` may be null. */
PyObject *gmpy_apply(gm_op, PyObject *const *inputs, const gmpy_options *);
gm_op gmpy_ufunc_op(PyObject *ufunc);
int gmpy_ufunc_init(PyObject *module);

/* ---- operators.c */

/* Whether to leave an operation to the other operand: it has opted out of ufuncs, or is an array of
 * another library, or is no array at all. */
bool gmpy_defers_to(PyObject *other);
/* A tuple of two fresh results, which one kernel computes. Takes over both, and passes null on. */
PyObject *gmpy_twins(PyObject *first, PyObject *second);

/* ---- streaming.c */

/* The device, as a borrowed reference, if work on these operands should run in tiles. Otherwise
 * null, with no exception. Any operand may be null. */
PyObject *gmpy_streaming_device(PyObject *const *operands, int count);

/* ---- kernel.c */

int gmpy_kernel_init(PyObject *module);

/* ---- primitives.c */

int gmpy_primitives_init(PyObject *module);

/* ---- the type's slots and methods, and the module's functions, by file */

extern PyType_Slot gmpy_operator_slots[], gmpy_indexing_slots[], gmpy_scalar_slots[];
extern PyMethodDef gmpy_dispatch_methods[], gmpy_view_methods[], gmpy_scalar_methods[],
    gmpy_reduce_methods[], gmpy_dlpack_methods[];
extern PyMethodDef gmpy_create_functions[], gmpy_convert_functions[], gmpy_inquiry_functions[],
    gmpy_order_functions[], gmpy_operator_functions[], gmpy_view_functions[],
    gmpy_reduce_functions[], gmpy_matmul_functions[], gmpy_forward_functions[],
    gmpy_primitive_functions[], gmpy_dlpack_functions[], gmpy_cuda_interface_functions[],
    gmpy_cuda_module_functions[], gmpy_streaming_functions[];
extern PyGetSetDef gmpy_view_attributes[], gmpy_cuda_interface_attributes[];

/* Another view of a matrix's buffer. */
PyObject *gmpy_view(PyObject *base, gm_dtype, const gm_layout *);
PyObject *gmpy_permuted(PyObject *base, const gm_order *);
PyObject *gmpy_squeeze(PyObject *base, PyObject *axes);
PyObject *gmpy_matmul(PyObject *a, PyObject *b, PyObject *out);
