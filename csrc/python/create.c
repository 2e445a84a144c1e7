/* Matrices made from nothing. */
#include "python/binding.h"

#include "array/expression.h"

typedef enum { EMPTY, ZEROS, ONES } filling;

static PyObject *create(PyObject *arguments, PyObject *keywords, const char *format, filling fill)
{
    PyObject *extents, *dtype_argument = Py_None, *device = Py_None, *like = Py_None;
    const char *letter = "C";
    gm_layout shape;
    gm_dtype dtype;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, format,
                                     GMPY_KEYWORDS("shape", "dtype", "order", "device", "like"),
                                     &extents, &dtype_argument, &letter, &device, &like) ||
        gmpy_parse_shape(&shape, extents) || gmpy_parse_dtype(&dtype, dtype_argument))
        return nullptr;
    bool is_fortran = gmpy_order_letter(letter, 'C') == 'F';
    if (!is_fortran && gmpy_order_letter(letter, 'C') != 'C')
        return PyErr_Format(PyExc_ValueError, "order must be 'C' or 'F', not '%s'", letter);
    gm_context *context =
        device == Py_None ? gmpy_common_context(&like, 1) : gmpy_parse_device(device);
    if (!context || gmpy_check(gm_layout_check_shape(&shape, gm_itemsize(dtype))))
        return nullptr;
    if (fill == ZEROS && !context->runs_kernels) /* the system's fresh pages are zeros for free */
        return gmpy_adopt_result(
            context,
            PyArray_Zeros(shape.ndim, (npy_intp *)shape.shape,
                          (PyArray_Descr *)Py_NewRef((PyObject *)gmpy.descrs[dtype]), is_fortran));

    gm_order order = is_fortran ? gm_order_f(shape.ndim) : gm_order_c();
    PyObject *matrix = gmpy_empty(context, dtype, &shape, &order);
    if (matrix && fill != EMPTY &&
        gmpy_assign_object(gmpy_array(matrix), fill == ONES ? Py_True : Py_False))
        Py_CLEAR(matrix);
    return matrix;
}

static PyObject *empty(PyObject *module, PyObject *arguments, PyObject *keywords)
{
    return create(arguments, keywords, "O|Oz$OO:empty", EMPTY);
}

static PyObject *zeros(PyObject *module, PyObject *arguments, PyObject *keywords)
{
    return create(arguments, keywords, "O|Oz$OO:zeros", ZEROS);
}

static PyObject *ones(PyObject *module, PyObject *arguments, PyObject *keywords)
{
    return create(arguments, keywords, "O|Oz$OO:ones", ONES);
}

static PyObject *empty_like(PyObject *module, PyObject *arguments)
{
    PyObject *model, *dtype_argument, *device, *extents = Py_None;
    const char *letter;
    gm_dtype dtype;
    if (!PyArg_ParseTuple(arguments, "OOzO|O:empty_like", &model, &dtype_argument, &letter, &device,
                          &extents) ||
        gmpy_parse_dtype(&dtype, dtype_argument))
        return nullptr;
    gm_layout layout;
    int itemsize;
    if (gmpy_is_matrix(model)) {
        layout = gmpy_array(model)->layout;
        itemsize = gm_itemsize(gmpy_array(model)->dtype);
    } else if (PyArray_Check(model) && PyArray_NDIM((PyArrayObject *)model) <= GM_MAX_DIMS) {
        gmpy_layout_of(&layout, (PyArrayObject *)model);
        itemsize = (int)PyArray_ITEMSIZE((PyArrayObject *)model);
    } else {
        return PyErr_Format(PyExc_ValueError, "the model must be an array of at most %d dimensions",
                            GM_MAX_DIMS);
    }
    gm_context *context =
        device == Py_None ? gmpy_common_context(&model, 1) : gmpy_parse_device(device);
    gm_order order;
    gm_layout shape = layout;
    if (!context || gmpy_parse_order(&order, letter, &layout, itemsize) ||
        (extents != Py_None && gmpy_parse_shape(&shape, extents)))
        return nullptr;
    if (shape.ndim != layout.ndim) {
        char asked = gmpy_order_letter(letter, 'K');
        bool is_fortran = asked == 'F' || (asked == 'A' && order.axes[0]);
        order = is_fortran ? gm_order_f(shape.ndim) : gm_order_c();
    }
    return gmpy_empty(context, dtype, &shape, &order);
}

static PyObject *count_on_host(gm_context *context, const gm_layout *shape, gm_dtype dtype,
                               int64_t first)
{
    gm_order order = gm_order_c();
    PyObject *matrix = gmpy_empty(context, dtype, shape, &order);
    int64_t *items = matrix ? gmpy_array(matrix)->buffer->block->handle : nullptr;
    for (int64_t i = 0, size = items ? gm_layout_size(shape) : 0; i < size; i++)
        items[i] = first + i;
    return matrix;
}

/* first, first + 1, ... in C order. */
static PyObject *count(PyObject *extents, long long first, PyObject *device, gm_dtype dtype)
{
    gm_layout shape;
    gm_context *context = gmpy_parse_shape(&shape, extents) ? nullptr : gmpy_parse_device(device);
    if (!context || !context->runs_kernels)
        return context ? count_on_host(context, &shape, dtype, first) : nullptr;
    gm_order order = gm_order_c();
    gm_array result;
    gm_term term = {GM_TERM_POSITION, dtype, .scalar = {{first}}};
    if (gmpy_check(gm_layout_check_shape(&shape, 8)) ||
        GMPY_RUN(context, gm_defer(&result, context, &term, &shape, &order)))
        return nullptr;
    result.buffer->bounds =
        (gm_bounds){true, true, dtype, first, first + gm_layout_size(&shape) - 1};
    return gmpy_wrap(&result);
}

static PyObject *positions(PyObject *module, PyObject *arguments)
{
    PyObject *extents, *device;
    return PyArg_ParseTuple(arguments, "OO", &extents, &device)
               ? count(extents, 0, device, GM_INT64)
               : nullptr;
}

static PyObject *counters(PyObject *module, PyObject *arguments)
{
    PyObject *extents, *device;
    long long first;
    return PyArg_ParseTuple(arguments, "OLO", &extents, &first, &device)
               ? count(extents, first, device, GM_UINT64)
               : nullptr;
}

#define SIGNATURE "(shape, dtype=None, order='C', *, device=None, like=None)\n--\n\n"

PyMethodDef gmpy_create_functions[] = {
    GMPY_WITH_KEYWORDS("empty", empty, "empty" SIGNATURE "A new matrix whose items are not set."),
    GMPY_WITH_KEYWORDS("zeros", zeros, "zeros" SIGNATURE "A new matrix of zeros."),
    GMPY_WITH_KEYWORDS("ones", ones, "ones" SIGNATURE "A new matrix of ones."),
    {"_empty_like", empty_like, METH_VARARGS,
     "_empty_like(model, dtype, order, device, shape=None, /)\n--\n\nA new matrix with an array's "
     "order of axes, and by default its shape."},
    {"_positions", positions, METH_VARARGS,
     "_positions(shape, device, /)\n--\n\nThe int64 items 0, 1, ..., which fuse with their "
     "readers."},
    {"_counters", counters, METH_VARARGS,
     "_counters(shape, first, device, /)\n--\n\nThe same in uint64, from any start."},
    {},
};
