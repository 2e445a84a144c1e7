/* The views behind NumPy's functions. */
#include "python/binding.h"

static PyObject *piece(PyObject *base, int axis, Py_ssize_t start, Py_ssize_t stop)
{
    gm_layout layout = gmpy_array(base)->layout;
    int64_t length = PySlice_AdjustIndices(layout.shape[axis], &start, &stop, 1);
    gm_layout_narrow(&layout, axis, length ? start : 0, length);
    return gmpy_view(base, gmpy_array(base)->dtype, &layout);
}

static PyObject *split(PyObject *module, PyObject *arguments)
{
    PyObject *base, *sections, *which;
    int axis, are_equal;
    if (!PyArg_ParseTuple(arguments, "O!OOp", gmpy.matrix_type, &base, &sections, &which,
                          &are_equal) ||
        gmpy_parse_axis(&axis, which, gmpy_array(base)->layout.ndim))
        return nullptr;
    bool is_listed = PyList_Check(sections);
    Py_ssize_t length = gmpy_array(base)->layout.shape[axis],
               count = is_listed ? PyList_Size(sections) + 1 : PyLong_AsSsize_t(sections);
    if (count <= 0)
        return PyErr_Occurred()
                   ? nullptr
                   : PyErr_Format(PyExc_ValueError, "the number of sections must be larger than 0");
    if (are_equal && !is_listed && length % count)
        return PyErr_Format(PyExc_ValueError, "array split does not result in an equal division");

    PyObject *pieces = PyList_New(count);
    for (Py_ssize_t i = 0, start = 0, stop; pieces && i < count; i++, start = stop) {
        stop = i == count - 1 ? length
               : is_listed    ? PyNumber_AsSsize_t(PyList_GetItem(sections, i), nullptr)
                              : start + length / count + (i < length % count);
        PyObject *view = PyErr_Occurred() ? nullptr : piece(base, axis, start, stop);
        if (!view || PyList_SetItem(pieces, i, view))
            Py_CLEAR(pieces);
    }
    return pieces;
}

static PyObject *flip(PyObject *module, PyObject *arguments)
{
    PyObject *base, *given;
    gmpy_axis_list axes;
    if (!PyArg_ParseTuple(arguments, "O!O", gmpy.matrix_type, &base, &given) ||
        gmpy_parse_axis_list(&axes, given, gmpy_array(base)->layout.ndim))
        return nullptr;
    gm_layout layout = gmpy_array(base)->layout;
    for (int axis = 0; axis < layout.ndim; axis++) {
        if (axes.set >> axis & 1 && layout.shape[axis] > 1) {
            layout.offset += (layout.shape[axis] - 1) * layout.strides[axis];
            layout.strides[axis] *= -1;
        }
    }
    return gmpy_view(base, gmpy_array(base)->dtype, &layout);
}

static PyObject *expand_dims(PyObject *module, PyObject *arguments)
{
    PyObject *base, *given;
    gm_layout listed;
    if (!PyArg_ParseTuple(arguments, "O!O", gmpy.matrix_type, &base, &given) ||
        gmpy_parse_shape(&listed, given))
        return nullptr;
    gm_layout layout = gmpy_array(base)->layout;
    int ndim = layout.ndim + listed.ndim;
    gmpy_axis_list axes;
    if (gmpy_check_ndim(ndim) || gmpy_parse_axis_list(&axes, given, ndim))
        return nullptr;
    for (int axis = 0; axis < ndim; axis++)
        if (axes.set >> axis & 1)
            gm_layout_insert(&layout, axis);
    return gmpy_view(base, gmpy_array(base)->dtype, &layout);
}

static PyObject *squeeze_any(const char *name, PyObject *arguments, PyObject *keywords)
{
    PyObject *source, *axes = Py_None;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O:squeeze", GMPY_KEYWORDS("a", "axis"),
                                     &source, &axes))
        return nullptr;
    PyObject *base = gmpy_asarray(source), *view = base ? gmpy_squeeze(base, axes) : nullptr;
    Py_XDECREF(base);
    return view;
}

GMPY_DEFINE_QUICK(squeeze, gmpy_squeeze(a, Py_None), squeeze_any)

static PyObject *moveaxis(PyObject *module, PyObject *arguments)
{
    PyObject *base, *source, *destination;
    if (!PyArg_ParseTuple(arguments, "O!OO", gmpy.matrix_type, &base, &source, &destination))
        return nullptr;
    int ndim = gmpy_array(base)->layout.ndim;
    gmpy_axis_list from, to;
    if (gmpy_parse_axis_list(&from, source, ndim) || gmpy_parse_axis_list(&to, destination, ndim))
        return nullptr;
    if (from.count != to.count)
        return PyErr_Format(PyExc_ValueError, "cannot move %d axes to %d places", from.count,
                            to.count);
    gm_order order;
    for (int i = 0; i < from.count; i++)
        order.axes[to.order.axes[i]] = from.order.axes[i];
    for (int axis = 0, place = 0; axis < ndim; axis++) {
        while (to.set >> place & 1)
            place++;
        if (!(from.set >> axis & 1))
            order.axes[place++] = (uint8_t)axis;
    }
    return gmpy_permuted(base, &order);
}

static PyObject *stretched(PyObject *base, const gm_layout *shape)
{
    gm_array array = *gmpy_array(base);
    if (gmpy_check(gm_layout_check_shape(shape, gm_itemsize(array.dtype))) ||
        gmpy_check(gm_array_check_alive(&array)))
        return nullptr;
    if (!gm_layout_broadcasts_to(&array.layout, shape))
        return PyErr_Format(PyExc_ValueError, "cannot broadcast shape %s to %s",
                            gm_layout_describe(&array.layout).text, gm_layout_describe(shape).text);
    gm_layout_broadcast(&array.layout, shape);
    array.buffer->owners++;
    gmpy_matrix *view = (gmpy_matrix *)gmpy_wrap(&array);
    if (view)
        view->is_readonly = true;
    return (PyObject *)view;
}

static PyObject *broadcast_to(PyObject *module, PyObject *arguments)
{
    PyObject *base, *given;
    gm_layout shape;
    if (!PyArg_ParseTuple(arguments, "O!O:broadcast_to", gmpy.matrix_type, &base, &given) ||
        gmpy_parse_shape(&shape, given))
        return nullptr;
    return stretched(base, &shape);
}

/* Replaces an item of a tuple that is still being made. Takes over `item`, and passes null on. */
static void replace(PyObject **tuple, Py_ssize_t i, PyObject *item)
{
    if (!item || PyTuple_SetItem(*tuple, i, item))
        Py_CLEAR(*tuple);
}

static PyObject *broadcast_arrays(PyObject *module, PyObject *arguments)
{
    Py_ssize_t count = PyTuple_Size(arguments);
    gm_context *context = gmpy_context_among(arguments);
    PyObject *views = context ? PyTuple_New(count) : nullptr;
    gm_layout shape = {};
    for (Py_ssize_t i = 0; views && i < count; i++) {
        PyObject *given = PyTuple_GetItem(arguments, i);
        PyObject *matrix =
            gmpy_is_matrix(given)
                ? Py_NewRef(given)
                : PyObject_CallFunctionObjArgs((PyObject *)gmpy.matrix_type, given, Py_None,
                                               context->host_object, nullptr);
        if (matrix && gmpy_check(gm_layout_broadcast_shapes(&shape, &gmpy_array(matrix)->layout)))
            Py_CLEAR(matrix);
        replace(&views, i, matrix);
    }
    for (Py_ssize_t i = 0; views && i < count; i++)
        if (!gm_layout_same_shape(&gmpy_array(PyTuple_GetItem(views, i))->layout, &shape))
            replace(&views, i, stretched(PyTuple_GetItem(views, i), &shape));
    return views;
}

/* Each new axis steps along all the old axes in its bit mask at once. */
static PyObject *remap(PyObject *module, PyObject *arguments)
{
    PyObject *base, *lengths, *masks;
    int writable;
    gm_layout layout, sources;
    if (!PyArg_ParseTuple(arguments, "O!OOp:remap", gmpy.matrix_type, &base, &lengths, &masks,
                          &writable) ||
        gmpy_parse_shape(&layout, lengths) || gmpy_parse_shape(&sources, masks) ||
        gmpy_check(gm_layout_check_shape(&layout, gm_itemsize(gmpy_array(base)->dtype))))
        return nullptr;
    const gm_layout *whole = &gmpy_array(base)->layout;
    bool is_inside = sources.ndim == layout.ndim;
    layout.offset = whole->offset;
    for (int old = 0; old < whole->ndim && is_inside; old++) {
        int64_t last = 0;
        for (int axis = 0; axis < layout.ndim; axis++) {
            if (sources.shape[axis] >> old & 1) {
                layout.strides[axis] += whole->strides[old];
                last += layout.shape[axis] - 1;
            }
        }
        is_inside = last < whole->shape[old] || !gm_layout_size(&layout);
    }
    if (!is_inside)
        return PyErr_Format(PyExc_ValueError, "a view of shape %R would reach outside the matrix",
                            lengths);
    gmpy_matrix *view = (gmpy_matrix *)gmpy_view(base, gmpy_array(base)->dtype, &layout);
    if (view)
        view->is_readonly |= !writable;
    return (PyObject *)view;
}

static PyObject *may_overlap(PyObject *module, PyObject *arguments)
{
    PyObject *a, *b;
    if (!PyArg_ParseTuple(arguments, "O!O!", gmpy.matrix_type, &a, gmpy.matrix_type, &b) ||
        gmpy_check(gm_array_check_alive(gmpy_array(a))) ||
        gmpy_check(gm_array_check_alive(gmpy_array(b))))
        return nullptr;
    return PyBool_FromLong(gm_array_may_overlap(gmpy_array(a), gmpy_array(b)));
}

/* An ndarray that has the layout, for NumPy to reason about. Its items must never be read. */
static PyObject *outline(const gm_array *array, void *origin)
{
    return gmpy_ndarray_at((char *)origin + array->layout.offset, array->dtype, &array->layout, 0);
}

static PyObject *shares_memory(PyObject *module, PyObject *arguments)
{
    PyObject *first, *second, *max_work;
    if (!PyArg_ParseTuple(arguments, "O!O!O", gmpy.matrix_type, &first, gmpy.matrix_type, &second,
                          &max_work))
        return nullptr;
    const gm_array *a = gmpy_array(first), *b = gmpy_array(second);
    if (gmpy_check(gm_array_check_alive(a)) || gmpy_check(gm_array_check_alive(b)))
        return nullptr;
    if (!gm_array_may_overlap(a, b))
        Py_RETURN_FALSE;
    /* A deferred buffer has no address yet, and within one buffer any origin will do. */
    bool is_one_buffer = a->buffer == b->buffer;
    PyObject *x = outline(a, is_one_buffer ? (void *)a->buffer : a->buffer->block->handle);
    PyObject *y =
        x ? outline(b, is_one_buffer ? (void *)a->buffer : b->buffer->block->handle) : nullptr;
    PyObject *answer =
        y ? PyObject_CallMethod(gmpy.numpy, "shares_memory", "OOO", x, y, max_work) : nullptr;
    Py_XDECREF(x);
    Py_XDECREF(y);
    return answer;
}

PyMethodDef gmpy_view_functions[] = {
    GMPY_QUICK(squeeze, "(a, axis=None)\n--\n\nA view without axes of length one."),
    {"_split", split, METH_VARARGS,
     "_split(a, sections, axis, are_equal, /)\n--\n\nViews of so many pieces, or of those between "
     "a list's indices."},
    {"_flip", flip, METH_VARARGS, "_flip(a, axes, /)\n--\n\nA view with the axes reversed."},
    {"_expand_dims", expand_dims, METH_VARARGS,
     "_expand_dims(a, axes, /)\n--\n\nA view with new axes of length one."},
    {"_moveaxis", moveaxis, METH_VARARGS,
     "_moveaxis(a, source, destination, /)\n--\n\nA view with some axes moved."},
    {"_broadcast_arrays", broadcast_arrays, METH_VARARGS,
     "_broadcast_arrays(*arrays)\n--\n\nMatrices of the arrays in their common shape."},
    {"_may_overlap", may_overlap, METH_VARARGS,
     "_may_overlap(a, b, /)\n--\n\nFalse only if the two share no memory."},
    {"_shares_memory", shares_memory, METH_VARARGS,
     "_shares_memory(a, b, max_work, /)\n--\n\nNumPy's exact answer, from the layouts alone."},
    {"_broadcast_to", broadcast_to, METH_VARARGS,
     "_broadcast_to(a, shape, /)\n--\n\nA read-only view in a larger shape."},
    {"_remap", remap, METH_VARARGS,
     "_remap(a, shape, masks, writable, /)\n--\n\nA view in which each axis steps along all of a's "
     "axes in its bit mask at once."},
    {},
};
