/* The methods and attributes that give views. */
#include "python/binding.h"

PyObject *gmpy_view(PyObject *base, gm_dtype dtype, const gm_layout *layout)
{
    const gmpy_matrix *whole = (gmpy_matrix *)base;
    gm_array array = {whole->array.buffer, dtype, *layout};
    if (gmpy_check(gm_array_check_alive(&whole->array)))
        return nullptr;
    if (whole->is_scalar && layout->ndim) /* as in NumPy, this is a new array that can be written */
        return gmpy_copy(&array, dtype, nullptr);
    array.buffer->owners++;
    gmpy_matrix *view = (gmpy_matrix *)gmpy_wrap(&array);
    if (view) {
        view->is_readonly = whole->is_readonly;
        view->is_scalar = whole->is_scalar;
    }
    return (PyObject *)view;
}

/* For a view that may cut across the buffer's rows. */
static PyObject *fitted_view(PyObject *base, gm_dtype dtype, const gm_layout *layout)
{
    gm_array array = {gmpy_array(base)->buffer, dtype, *layout};
    if (!gm_buffer_fits(array.buffer, layout, gm_itemsize(dtype)) &&
        GMPY_RUN(gm_array_context(&array), gm_array_make_fit(&array)))
        return nullptr;
    return gmpy_view(base, dtype, layout);
}

PyObject *gmpy_permuted(PyObject *self, const gm_order *order)
{
    gm_layout layout = gmpy_array(self)->layout;
    gm_layout_permute(&layout, order);
    return gmpy_view(self, gmpy_array(self)->dtype, &layout);
}

static PyObject *matrix_T(PyObject *self, void *unused)
{
    gm_order order = gm_order_f(gmpy_array(self)->layout.ndim);
    return gmpy_permuted(self, &order);
}

static PyObject *swapped(PyObject *self, int axis, int other)
{
    gm_layout layout = gmpy_array(self)->layout;
    gm_layout_swap(&layout, axis, other);
    return gmpy_view(self, gmpy_array(self)->dtype, &layout);
}

static PyObject *matrix_mT(PyObject *self, void *unused)
{
    int ndim = gmpy_array(self)->layout.ndim;
    if (ndim < 2)
        return PyErr_Format(PyExc_ValueError,
                            "a matrix transpose needs at least 2 dimensions, not %d", ndim);
    return swapped(self, ndim - 2, ndim - 1);
}

static PyObject *matrix_swapaxes(PyObject *self, PyObject *arguments)
{
    PyObject *first, *second;
    int axis, other, ndim = gmpy_array(self)->layout.ndim;
    if (!PyArg_UnpackTuple(arguments, "swapaxes", 2, 2, &first, &second) ||
        gmpy_parse_axis(&axis, first, ndim) || gmpy_parse_axis(&other, second, ndim))
        return nullptr;
    return swapped(self, axis, other);
}

/* Both f(2, 3) and f((2, 3)) give the sequence. */
static PyObject *sequence_in(PyObject *arguments)
{
    return PyTuple_Size(arguments) == 1 ? PyTuple_GetItem(arguments, 0) : arguments;
}

static PyObject *matrix_transpose(PyObject *self, PyObject *arguments)
{
    PyObject *given = sequence_in(arguments);
    if (!PyTuple_Size(arguments) || given == Py_None)
        return matrix_T(self, nullptr);
    gm_order order;
    return gmpy_parse_permutation(&order, given, gmpy_array(self)->layout.ndim)
               ? nullptr
               : gmpy_permuted(self, &order);
}

PyObject *gmpy_squeeze(PyObject *self, PyObject *chosen)
{
    gm_layout layout;
    gm_layout_copy(&layout, &gmpy_array(self)->layout);
    gm_axes axes;
    if (gmpy_parse_axes(&axes, chosen, layout.ndim))
        return nullptr;
    for (int axis = layout.ndim - 1; axis >= 0; axis--) {
        if (axes >> axis & 1 && layout.shape[axis] == 1)
            gm_layout_remove(&layout, axis);
        else if (axes >> axis & 1 && chosen != Py_None)
            return PyErr_Format(PyExc_ValueError,
                                "cannot squeeze out axis %d, whose length is %lld", axis,
                                (long long)layout.shape[axis]);
    }
    if (layout.ndim == gmpy_array(self)->layout.ndim &&
        !gm_buffer_is_freed(gmpy_array(self)->buffer))
        return Py_NewRef(self); /* as in NumPy */
    return gmpy_view(self, gmpy_array(self)->dtype, &layout);
}

static PyObject *matrix_squeeze(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    PyObject *axes = Py_None;
    return PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:squeeze", GMPY_KEYWORDS("axis"),
                                       &axes)
               ? gmpy_squeeze(self, axes)
               : nullptr;
}

static int complete_shape(gm_layout *shape, const gm_array *array)
{
    gm_layout known = *shape;
    int unknown = -1;
    for (int axis = 0; axis < shape->ndim && unknown < 0; axis++)
        if (shape->shape[axis] < 0)
            known.shape[unknown = axis] = 1;
    if (gmpy_check(gm_layout_check_shape(&known, gm_itemsize(array->dtype))))
        return -1;
    int64_t size = gm_array_size(array), rest = gm_layout_size(&known);
    if (unknown < 0 ? rest == size : rest && size % rest == 0) {
        if (unknown >= 0)
            shape->shape[unknown] = size / rest;
        return 0;
    }
    PyErr_Format(PyExc_ValueError, "cannot reshape a matrix of size %lld into shape %s",
                 (long long)size, gm_layout_describe(shape).text);
    return -1;
}

typedef enum { IF_NEEDED, ALWAYS, NEVER } copying;

/* Reads the items in the order `walk`, and lays them out in C order or, if `backwards`, F order. */
static PyObject *reshape(PyObject *self, gm_layout shape, const gm_order *walk, bool backwards,
                         copying copies)
{
    gm_array from = *gmpy_array(self);
    int itemsize = gm_itemsize(from.dtype);
    if (complete_shape(&shape, &from))
        return nullptr;
    gm_order c = gm_order_c(), reversed = gm_order_f(shape.ndim);
    gm_layout_permute(&from.layout, walk);
    gm_layout result = shape;
    if (backwards)
        gm_layout_permute(&result, &reversed);

    PyObject *base;
    if (copies != ALWAYS && gm_layout_reshape(&result, &from.layout, itemsize))
        base = Py_NewRef(self);
    else if (copies == NEVER)
        return PyErr_Format(PyExc_ValueError, "cannot reshape this view into %s without a copy",
                            gm_layout_describe(&shape).text);
    else if ((base = gmpy_copy(&from, from.dtype, &c)))
        gm_layout_reshape(&result, &gmpy_array(base)->layout, itemsize);
    else
        return nullptr;
    if (backwards)
        gm_layout_permute(&result, &reversed);
    PyObject *view = fitted_view(base, from.dtype, &result);
    Py_DECREF(base);
    return view;
}

static PyObject *matrix_reshape(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    const gm_array *array = gmpy_array(self);
    const char *letter = "C";
    PyObject *copy = Py_None, *none = keywords ? PyTuple_New(0) : nullptr;
    int parsed = !keywords || (none && PyArg_ParseTupleAndKeywords(none, keywords, "|$zO:reshape",
                                                                   GMPY_KEYWORDS("order", "copy"),
                                                                   &letter, &copy));
    Py_XDECREF(none);
    gm_layout shape;
    gm_order walk;
    if (!parsed || gmpy_parse_shape(&shape, sequence_in(arguments)) ||
        gmpy_parse_order(&walk, letter ? letter : "C", &array->layout, gm_itemsize(array->dtype)))
        return nullptr;
    char order = gmpy_order_letter(letter, 'C');
    if (order == 'K')
        return PyErr_Format(PyExc_ValueError, "order 'K' is not permitted for reshaping");
    int copies = copy == Py_None ? 0 : PyObject_IsTrue(copy);
    return copies < 0 ? nullptr
                      : reshape(self, shape, &walk, order == 'F' || walk.axes[0],
                                copy == Py_None ? IF_NEEDED
                                : copies        ? ALWAYS
                                                : NEVER);
}

static PyObject *flat(PyObject *self, PyObject *arguments, PyObject *keywords, const char *format,
                      bool may_share)
{
    const gm_array *array = gmpy_array(self);
    int itemsize = gm_itemsize(array->dtype);
    const char *letter = "C";
    gm_order walk;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, format, GMPY_KEYWORDS("order"),
                                     &letter) ||
        gmpy_parse_order(&walk, letter ? letter : "C", &array->layout, itemsize))
        return nullptr;
    bool shares = may_share && gm_layout_is_packed(&array->layout, itemsize, &walk);
    return reshape(self, (gm_layout){.ndim = 1, .shape = {gm_array_size(array)}}, &walk, false,
                   shares ? IF_NEEDED : ALWAYS);
}

static PyObject *matrix_ravel(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    return flat(self, arguments, keywords, "|z:ravel", true);
}

static PyObject *matrix_flatten(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    return flat(self, arguments, keywords, "|z:flatten", false);
}

static PyObject *matrix_part(PyObject *self, void *is_imaginary)
{
    const gm_array *array = gmpy_array(self);
    gm_dtype dtype = gm_real_dtype(array->dtype);
    gm_layout layout = array->layout;
    if (!is_imaginary || gm_is_complex(array->dtype)) {
        layout.offset += is_imaginary ? gm_itemsize(dtype) : 0;
        return gmpy_view(self, dtype, &layout);
    }
    gm_term zero = gm_term_scalar((gm_scalar){}, dtype);
    gmpy_matrix *zeros = (gmpy_matrix *)gmpy_evaluate(gm_array_context(array), &zero, nullptr);
    if (zeros) {
        gm_layout_broadcast(&zeros->array.layout, &layout);
        zeros->is_readonly = true;
        zeros->is_scalar = ((gmpy_matrix *)self)->is_scalar;
    }
    return (PyObject *)zeros;
}

static int matrix_set_part(PyObject *self, PyObject *value, void *is_imaginary)
{
    PyObject *part = matrix_part(self, is_imaginary);
    int result = !part   ? -1
                 : value ? PyObject_SetItem(part, Py_Ellipsis, value)
                         : PyObject_DelItem(part, Py_Ellipsis);
    Py_XDECREF(part);
    return result;
}

static PyObject *matrix_view(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    const gm_array *array = gmpy_array(self);
    PyObject *descr = (PyObject *)gmpy.descrs[array->dtype];
    gm_dtype dtype;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:view", GMPY_KEYWORDS("dtype"),
                                     &descr) ||
        gmpy_parse_native_dtype(&dtype, descr) ||
        gmpy_check(gm_context_check_dtype(gm_array_context(array), dtype)))
        return nullptr;
    gm_layout layout = array->layout;
    int64_t before = gm_itemsize(array->dtype), after = gm_itemsize(dtype),
            misalignment = layout.offset % after;
    int last = layout.ndim - 1;
    if (before != after) {
        if (last < 0 || (layout.strides[last] != before && layout.shape[last] > 1) ||
            layout.shape[last] * before % after)
            return PyErr_Format(PyExc_ValueError,
                                "to view shape %s as %s, its last axis must be contiguous and hold "
                                "a whole number of the new items",
                                gm_layout_describe(&layout).text, gm_dtypes[dtype].name);
        layout.shape[last] = layout.shape[last] * before / after;
        layout.strides[last] = after;
    }
    for (int axis = 0; axis < last; axis++)
        misalignment |= gm_layout_broadcast_stride(&layout, layout.ndim, axis) % after;
    if (misalignment)
        return PyErr_Format(PyExc_ValueError, "this view is not aligned for %s; copy it first",
                            gm_dtypes[dtype].name);
    return fitted_view(self, dtype, &layout);
}

PyGetSetDef gmpy_view_attributes[] = {
    {"T", matrix_T, nullptr, "A view with the axes reversed.", nullptr},
    {"mT", matrix_mT, nullptr, "A view with the last two axes swapped.", nullptr},
    {"real", matrix_part, matrix_set_part, "A view of the real parts.", nullptr},
    {"imag", matrix_part, matrix_set_part, "A view of the imaginary parts.", (void *)1},
    {},
};

PyMethodDef gmpy_view_methods[] = {
    GMPY_WITH_KEYWORDS("view", matrix_view,
                       "view($self, /, dtype=None)\n--\n\nThe same bytes as another type."),
    {"transpose", matrix_transpose, METH_VARARGS,
     "transpose($self, /, *axes)\n--\n\nA view with the axes permuted, or else reversed."},
    {"swapaxes", matrix_swapaxes, METH_VARARGS,
     "swapaxes($self, axis1, axis2, /)\n--\n\nA view with two axes swapped."},
    GMPY_WITH_KEYWORDS("squeeze", matrix_squeeze,
                       "squeeze($self, /, axis=None)\n--\n\nA view without axes of length one."),
    GMPY_WITH_KEYWORDS("reshape", matrix_reshape,
                       "reshape($self, /, *shape, order='C', copy=None)\n--\n\nThe same items in "
                       "another shape: a view wherever NumPy gives one."),
    GMPY_WITH_KEYWORDS("ravel", matrix_ravel,
                       "ravel($self, /, order='C')\n--\n\nThe items in one dimension: a view if "
                       "they are contiguous."),
    GMPY_WITH_KEYWORDS("flatten", matrix_flatten,
                       "flatten($self, /, order='C')\n--\n\nA copy in one dimension."),
    {},
};
