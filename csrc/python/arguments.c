/* Parsing dtypes, shapes, axes and orders. */
#include "python/binding.h"

bool gmpy_find_dtype(gm_dtype *out, PyArray_Descr *descr)
{
    for (int dtype = GM_DTYPE_COUNT - 1; dtype >= 0 && descr->type_num < NPY_NTYPES_LEGACY;
         dtype--) {
        if (gm_dtypes[dtype].kind == descr->kind &&
            gm_dtypes[dtype].itemsize == PyDataType_ELSIZE(descr)) {
            *out = dtype;
            return true;
        }
    }
    return false;
}

int gmpy_parse_dtype(gm_dtype *out, PyObject *object)
{
    PyArray_Descr *descr;
    if (!PyArray_DescrConverter(object, &descr))
        return -1;
    bool found = gmpy_find_dtype(out, descr);
    if (!found)
        PyErr_Format(PyExc_TypeError,
                     "a DeviceMatrix cannot have %R; it holds bool, integers, float16/32/64 and "
                     "complex64/128",
                     descr);
    Py_DECREF(descr);
    return found ? 0 : -1;
}

int gmpy_parse_native_dtype(gm_dtype *out, PyObject *object)
{
    PyArray_Descr *descr;
    if (gmpy_parse_dtype(out, object) || !PyArray_DescrConverter(object, &descr))
        return -1;
    bool is_native = PyArray_ISNBO(descr->byteorder);
    if (!is_native)
        PyErr_Format(PyExc_TypeError,
                     "a DeviceMatrix cannot have the byte order of %R; use byteswap(), or convert "
                     "the result of to_numpy()",
                     descr);
    Py_DECREF(descr);
    return is_native ? 0 : -1;
}

int gmpy_check_ndim(int64_t ndim)
{
    if (ndim <= GM_MAX_DIMS)
        return 0;
    PyErr_Format(PyExc_ValueError, "a DeviceMatrix has at most %d dimensions, not %lld",
                 GM_MAX_DIMS, (long long)ndim);
    return -1;
}

int gmpy_parse_shape(gm_layout *out, PyObject *object)
{
    npy_intp extents[GM_MAX_DIMS];
    if (object == Py_None) {
        PyErr_SetString(PyExc_TypeError, "a shape is an integer or a sequence of them, not None");
        return -1;
    }
    int ndim = PyArray_IntpFromSequence(object, extents, GM_MAX_DIMS);
    if (ndim < 0 || gmpy_check_ndim(ndim))
        return -1;
    out->ndim = ndim;
    out->offset = 0;
    for (int axis = 0; axis < ndim; axis++) {
        out->shape[axis] = extents[axis];
        out->strides[axis] = 0;
    }
    return 0;
}

static int wrap_axis(int *out, long axis, int ndim)
{
    if (axis < -ndim || axis >= ndim) {
        gmpy_raise_axis_error(axis, ndim);
        return -1;
    }
    *out = (int)(axis < 0 ? axis + ndim : axis);
    return 0;
}

int gmpy_parse_axis(int *out, PyObject *object, int ndim)
{
    long axis = PyLong_AsLong(object);
    return axis == -1 && PyErr_Occurred() ? -1 : wrap_axis(out, axis, ndim);
}

int gmpy_parse_axis_list(gmpy_axis_list *out, PyObject *object, int ndim)
{
    gm_layout given;
    if (object == Py_None) {
        *out = (gmpy_axis_list){ndim, gm_order_c(), (1u << ndim) - 1};
        return 0;
    }
    if (gmpy_parse_shape(&given, object))
        return -1;
    *out = (gmpy_axis_list){given.ndim};
    for (int i = 0, axis; i < given.ndim; i++) {
        if (wrap_axis(&axis, given.shape[i], ndim))
            return -1;
        if (out->set >> axis & 1) {
            PyErr_Format(PyExc_ValueError, "axis %d is repeated in %R", axis, object);
            return -1;
        }
        out->set |= 1u << axis;
        out->order.axes[i] = (uint8_t)axis;
    }
    return 0;
}

int gmpy_parse_permutation(gm_order *out, PyObject *object, int ndim)
{
    gmpy_axis_list axes;
    if (gmpy_parse_axis_list(&axes, object, ndim))
        return -1;
    *out = axes.order;
    if (axes.count == ndim)
        return 0;
    PyErr_Format(PyExc_ValueError, "the axes %R are not a permutation of %d dimensions", object,
                 ndim);
    return -1;
}

int gmpy_parse_axes(gm_axes *out, PyObject *object, int ndim)
{
    gmpy_axis_list listed;
    int axis;
    bool is_one = object != Py_None && !PyTuple_Check(object);
    /* As in NumPy, a lone axis 0 or -1 of a 0-dimensional array stands for none. */
    if (is_one ? gmpy_parse_axis(&axis, object, ndim ? ndim : 1)
               : gmpy_parse_axis_list(&listed, object, ndim))
        return -1;
    *out = !is_one ? listed.set : ndim ? 1u << axis : 0;
    return 0;
}

char gmpy_order_letter(const char *given, char usual)
{
    return (char)(!given ? usual : given[0] && !given[1] ? given[0] & ~' ' : 0);
}

int gmpy_parse_order(gm_order *out, const char *letter, const gm_layout *like, int itemsize)
{
    gm_order c = gm_order_c(), f = gm_order_f(like->ndim);
    switch (gmpy_order_letter(letter, 'K')) {
    case 'C':
        *out = c;
        return 0;
    case 'F':
        *out = f;
        return 0;
    case 'A':
        *out = gm_layout_is_packed(like, itemsize, &f) && !gm_layout_is_packed(like, itemsize, &c)
                   ? f
                   : c;
        return 0;
    case 'K':
        *out = gm_order_of_copy(like, itemsize);
        return 0;
    default:
        PyErr_Format(PyExc_ValueError, "order must be one of 'C', 'F', 'A' or 'K', not '%s'",
                     letter);
        return -1;
    }
}

int gmpy_has_order(const gm_array *array, const char *letter)
{
    if (!letter)
        return true;
    gm_order order;
    int itemsize = gm_itemsize(array->dtype);
    if (gmpy_parse_order(&order, letter, &array->layout, itemsize))
        return -1;
    return gmpy_order_letter(letter, 'K') == 'K' ||
           gm_layout_is_packed(&array->layout, itemsize, &order);
}

int gmpy_check_cast(gm_dtype from, gm_dtype to, NPY_CASTING casting, const char *function)
{
    static const char *const rules[] = {"no", "equiv", "safe", "same_kind", "unsafe"};
    if (from == to || PyArray_CanCastTypeTo(gmpy.descrs[from], gmpy.descrs[to], casting))
        return 0;
    PyErr_Format(PyExc_TypeError, "%s cannot cast from %s to %s with casting rule '%s'", function,
                 gm_dtypes[from].name, gm_dtypes[to].name,
                 rules[gm_clamp(casting, 0, NPY_UNSAFE_CASTING)]);
    return -1;
}

PyObject *
gmpy_call_packed(PyObject *(*function)(const char *name, PyObject *arguments, PyObject *keywords),
                 const char *name, PyObject *const *given, Py_ssize_t count, PyObject *names)
{
    PyObject *arguments = PyTuple_New(count), *keywords = names ? PyDict_New() : nullptr;
    bool is_packed = arguments && (keywords || !names);
    for (Py_ssize_t i = 0; is_packed && i < count; i++)
        PyTuple_SetItem(arguments, i, Py_NewRef(given[i]));
    for (Py_ssize_t i = 0; is_packed && names && i < PyTuple_Size(names); i++)
        is_packed = !PyDict_SetItem(keywords, PyTuple_GetItem(names, i), given[count + i]);
    PyObject *result = is_packed ? function(name, arguments, keywords) : nullptr;
    Py_XDECREF(arguments);
    Py_XDECREF(keywords);
    return result;
}

PyObject *gmpy_tuple_of(const int64_t *values, int count)
{
    return PyArray_IntTupleFromIntp(count, (const npy_intp *)values);
}
