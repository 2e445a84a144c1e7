/* Giving a composed function's result NumPy's order of axes, which decides what is a view of it. */
#include "python/binding.h"

static PyObject *axis_order(PyObject *module, PyObject *models)
{
    int count = (int)gm_min(PyTuple_Size(models), INT_MAX), ndim = 0;
    const gm_layout **layouts = PyMem_New(const gm_layout *, count);
    if (!layouts)
        return PyErr_NoMemory();
    for (int i = 0; i < count; i++) {
        static const gm_layout no_axes;
        PyObject *model = PyTuple_GetItem(models, i);
        layouts[i] = gmpy_is_matrix(model) ? &gmpy_array(model)->layout : &no_axes;
        ndim = (int)gm_max(ndim, layouts[i]->ndim);
    }
    gm_order order = gm_order_of_result(ndim, layouts, count);
    PyMem_Free((void *)layouts);
    int64_t axes[GM_MAX_DIMS];
    for (int i = 0; i < ndim; i++)
        axes[i] = order.axes[i];
    return gmpy_tuple_of(axes, ndim);
}

static PyObject *empty_in_order(PyObject *module, PyObject *arguments)
{
    PyObject *extents, *dtype_argument, *axes, *device;
    gm_layout shape;
    gm_dtype dtype;
    gm_order order;
    if (!PyArg_ParseTuple(arguments, "OOOO", &extents, &dtype_argument, &axes, &device) ||
        gmpy_parse_shape(&shape, extents) || gmpy_parse_dtype(&dtype, dtype_argument) ||
        gmpy_parse_permutation(&order, axes, shape.ndim))
        return nullptr;
    gm_context *context = gmpy_parse_device(device);
    return context ? gmpy_empty(context, dtype, &shape, &order) : nullptr;
}

static PyObject *in_order(PyObject *module, PyObject *arguments)
{
    PyObject *matrix, *axes = Py_None;
    gm_order order;
    if (!PyArg_ParseTuple(arguments, "O!|O", gmpy.matrix_type, &matrix, &axes) ||
        gmpy_parse_permutation(&order, axes, gmpy_array(matrix)->layout.ndim))
        return nullptr;
    const gm_array *array = gmpy_array(matrix);
    return gm_layout_is_packed(&array->layout, gm_itemsize(array->dtype), &order)
               ? Py_NewRef(matrix)
               : gmpy_copy(array, array->dtype, &order);
}

PyMethodDef gmpy_order_functions[] = {
    {"_axis_order", axis_order, METH_VARARGS,
     "_axis_order(*matrices)\n--\n\nThe axes from the outermost to the innermost, as a ufunc of "
     "the matrices would lay them out."},
    {"_empty_in_order", empty_in_order, METH_VARARGS,
     "_empty_in_order(shape, dtype, axes, device, /)\n--\n\nA new matrix with that order of axes."},
    {"_in_order", in_order, METH_VARARGS,
     "_in_order(a, axes=None, /)\n--\n\nThe matrix with that order of axes, or in C order. If this "
     "takes a copy, it fuses with a's own expression."},
    {},
};
