/* Indexing with integers, slices, None and Ellipsis. Any other index goes to the Python package. */
#include "python/binding.h"

typedef enum { FAILED = -1, VIEW, ITEM, ADVANCED } index_kind;

static bool is_integer(PyObject *index)
{
    return (PyLong_Check(index) && !PyBool_Check(index)) || PyArray_IsScalar(index, Integer);
}

static int step_to(gm_layout *view, const gm_layout *whole, int axis, Py_ssize_t position)
{
    int64_t length = whole->shape[axis];
    if (position < -length || position >= length) {
        PyErr_Format(PyExc_IndexError, "index %zd is out of bounds for axis %d with size %lld",
                     position, axis, (long long)length);
        return -1;
    }
    view->offset += (position < 0 ? position + length : position) * whole->strides[axis];
    return 0;
}

static void add_axis(gm_layout *view, int64_t length, int64_t stride)
{
    view->shape[view->ndim] = length;
    view->strides[view->ndim++] = stride;
}

static int add_slice(gm_layout *view, const gm_layout *whole, int axis, PyObject *slice)
{
    Py_ssize_t start, stop, step;
    if (PySlice_Unpack(slice, &start, &stop, &step) < 0)
        return -1;
    int64_t length = PySlice_AdjustIndices(whole->shape[axis], &start, &stop, step);
    view->offset += length ? start * whole->strides[axis] : 0;
    add_axis(view, length, whole->strides[axis] * (length > 1 ? step : 1));
    return 0;
}

/* An integer on the device has to be waited for, which is done only to read a view. */
static index_kind select_view(gm_layout *view, const gm_layout *whole, PyObject *key, bool is_read)
{
    bool is_tuple = PyTuple_Check(key);
    Py_ssize_t count = is_tuple ? PyTuple_Size(key) : 1, integers = 0, slices = 0, ellipses = 0;
    bool waits = false;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *index = is_tuple ? PyTuple_GetItem(key, i) : key;
        if (PySlice_Check(index))
            slices++;
        else if (index == Py_Ellipsis)
            ellipses++;
        else if (is_integer(index))
            integers++;
        else if (is_read && gmpy_is_integer_scalar(index)) {
            integers++;
            waits = true;
        } else if (index != Py_None)
            return ADVANCED;
    }
    if (waits && integers == count && count == whole->ndim)
        return ADVANCED;
    int64_t skipped = whole->ndim - integers - slices, added = count - integers - slices - ellipses;
    if (ellipses > 1)
        PyErr_SetString(PyExc_IndexError, "an index can only have a single ellipsis ('...')");
    else if (skipped < 0)
        PyErr_Format(PyExc_IndexError,
                     "too many indices: the matrix is %d-dimensional, but %zd were indexed",
                     whole->ndim, integers + slices);
    else if (skipped + slices + added > GM_MAX_DIMS)
        PyErr_Format(PyExc_IndexError,
                     "the result would have %zd dimensions, and a DeviceMatrix has at most %d",
                     (Py_ssize_t)(skipped + slices + added), GM_MAX_DIMS);
    if (ellipses > 1 || skipped < 0 || skipped + slices + added > GM_MAX_DIMS)
        return FAILED;

    view->ndim = 0;
    view->offset = whole->offset;
    int axis = 0;
    for (Py_ssize_t i = 0; i < count + !ellipses; i++) {
        PyObject *index = i == count ? Py_Ellipsis : is_tuple ? PyTuple_GetItem(key, i) : key;
        if (index == Py_None) {
            add_axis(view, 1, 0);
        } else if (index == Py_Ellipsis) {
            for (; skipped; skipped--, axis++)
                add_axis(view, whole->shape[axis], whole->strides[axis]);
        } else if (PySlice_Check(index)) {
            if (add_slice(view, whole, axis++, index))
                return FAILED;
        } else {
            Py_ssize_t position = PyNumber_AsSsize_t(index, PyExc_IndexError);
            if ((position == -1 && PyErr_Occurred()) || step_to(view, whole, axis++, position))
                return FAILED;
        }
    }
    return view->ndim || ellipses ? VIEW : ITEM;
}

static PyObject *matrix_subscript(PyObject *self, PyObject *key)
{
    const gm_array *whole = gmpy_array(self);
    gm_array part;
    part.buffer = whole->buffer;
    part.dtype = whole->dtype;
    switch (select_view(&part.layout, &whole->layout, key, true)) {
    case VIEW:
        return gmpy_view(self, part.dtype, &part.layout);
    case ITEM:
        return gmpy_scalar_if_0d(gmpy_copy(&part, part.dtype, nullptr));
    case ADVANCED:
        return gmpy_call_hook("advanced_get", "(OO)", self, key);
    default:
        return nullptr;
    }
}

static int matrix_assign_subscript(PyObject *self, PyObject *key, PyObject *value)
{
    if (!value) {
        PyErr_SetString(PyExc_ValueError, "cannot delete items of a DeviceMatrix");
        return -1;
    }
    gm_array part = *gmpy_array(self);
    index_kind kind = gmpy_check_writable(self)
                          ? FAILED
                          : select_view(&part.layout, &gmpy_array(self)->layout, key, false);
    if (kind != ADVANCED)
        return kind == FAILED ? -1 : gmpy_assign_object(&part, value);
    PyObject *done = gmpy_call_hook("advanced_set", "(OOO)", self, key, value);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

static Py_ssize_t matrix_length(PyObject *self)
{
    const gm_layout *layout = &gmpy_array(self)->layout;
    if (layout->ndim)
        return layout->shape[0];
    PyErr_SetString(PyExc_TypeError, "a 0-dimensional matrix has no length");
    return -1;
}

static PyObject *matrix_item_at(PyObject *self, Py_ssize_t position)
{
    PyObject *key = PyLong_FromSsize_t(position),
             *item = key ? matrix_subscript(self, key) : nullptr;
    Py_XDECREF(key);
    return item;
}

static PyObject *matrix_iter(PyObject *self)
{
    return matrix_length(self) < 0 ? nullptr : PySeqIter_New(self);
}

PyType_Slot gmpy_indexing_slots[] = {
    {Py_mp_subscript, (void *)matrix_subscript},
    {Py_mp_ass_subscript, (void *)matrix_assign_subscript},
    {Py_mp_length, (void *)matrix_length},
    {Py_sq_length, (void *)matrix_length},
    {Py_sq_item, (void *)matrix_item_at},
    {Py_tp_iter, (void *)matrix_iter},
    {0, nullptr},
};
