/* asarray and its kin: anything array-like as a matrix, copied only if need be. */
#include "python/binding.h"

typedef struct {
    PyObject *dtype, *device, *copy, *like;
    const char *order;
} wishes;

/* Whether the matrix will do as it is, or -1. */
static int suits(PyObject *matrix, const wishes *wanted)
{
    const gm_array *array = gmpy_array(matrix);
    gm_context *own = gm_array_context(array),
               *context = wanted->device == Py_None ? own : gmpy_parse_device(wanted->device);
    gm_dtype dtype = array->dtype;
    if (!context || (wanted->dtype != Py_None && gmpy_parse_dtype(&dtype, wanted->dtype)))
        return -1;
    return context == own && dtype == array->dtype ? gmpy_has_order(array, wanted->order) : false;
}

static PyObject *convert_recognized(PyObject *source, wishes wanted)
{
    if (wanted.device == Py_None && gmpy_is_matrix(wanted.like))
        wanted.device = gmpy_context(wanted.like)->host_object;
    int copies = wanted.copy == Py_None ? false : PyObject_IsTrue(wanted.copy);
    int stays = copies || !gmpy_is_matrix(source) ? false : suits(source, &wanted);
    if (copies < 0 || stays < 0)
        return NULL;
    if (stays)
        return Py_NewRef(source);
    if (!copies && wanted.copy != Py_None)
        return PyErr_Format(PyExc_ValueError, "this needs a copy, which copy=False forbids");
    return gmpy_construct(source, wanted.dtype, wanted.device, wanted.order);
}

static PyObject *convert(PyObject *source, const wishes *wanted)
{
    PyObject *recognized = gmpy_recognize(source),
             *matrix = recognized ? convert_recognized(recognized, *wanted) : NULL;
    Py_XDECREF(recognized);
    return matrix;
}

/* Nearly every call has one argument, and parsing it would be most of that call's time. */
static PyObject *only_argument(PyObject *arguments, PyObject *keywords)
{
    return !keywords && PyTuple_Size(arguments) == 1 ? PyTuple_GetItem(arguments, 0) : NULL;
}

static PyObject *asarray(PyObject *module, PyObject *arguments, PyObject *keywords)
{
    wishes wanted = {Py_None, Py_None, Py_None, Py_None, NULL};
    PyObject *source = only_argument(arguments, keywords);
    if (!source && !PyArg_ParseTupleAndKeywords(
                       arguments, keywords, "O|Oz$OOO:asarray",
                       GMPY_KEYWORDS("a", "dtype", "order", "device", "copy", "like"), &source,
                       &wanted.dtype, &wanted.order, &wanted.device, &wanted.copy, &wanted.like))
        return NULL;
    return convert(source, &wanted);
}

static PyObject *in_order(PyObject *arguments, PyObject *keywords, const char *format,
                          const char *order)
{
    wishes wanted = {Py_None, Py_None, Py_None, Py_None, order};
    PyObject *source = only_argument(arguments, keywords);
    if (!source && !PyArg_ParseTupleAndKeywords(arguments, keywords, format,
                                                GMPY_KEYWORDS("a", "dtype", "like"), &source,
                                                &wanted.dtype, &wanted.like))
        return NULL;
    PyObject *matrix = convert(source, &wanted);
    if (!matrix || gmpy_array(matrix)->layout.ndim)
        return matrix;
    PyObject *vector = PyObject_GetItem(matrix, Py_None);
    Py_DECREF(matrix);
    return vector;
}

static PyObject *ascontiguousarray(PyObject *module, PyObject *arguments, PyObject *keywords)
{
    return in_order(arguments, keywords, "O|O$O:ascontiguousarray", "C");
}

static PyObject *asfortranarray(PyObject *module, PyObject *arguments, PyObject *keywords)
{
    return in_order(arguments, keywords, "O|O$O:asfortranarray", "F");
}

PyMethodDef gmpy_convert_functions[] = {
    GMPY_WITH_KEYWORDS(
        "asarray", asarray,
        "asarray(a, dtype=None, order=None, *, device=None, copy=None, like=None)\n--\n\n`a` "
        "itself "
        "if it is a matrix of the right type, order and device, and otherwise a copy.\n\nAnother "
        "library's GPU array counts as a matrix, so its memory is shared."),
    GMPY_WITH_KEYWORDS(
        "ascontiguousarray", ascontiguousarray,
        "ascontiguousarray(a, dtype=None, *, like=None)\n--\n\nThe array in C order, "
        "copied only if need be."),
    GMPY_WITH_KEYWORDS("asfortranarray", asfortranarray,
                       "asfortranarray(a, dtype=None, *, like=None)\n--\n\nThe array in Fortran "
                       "order, copied only if need be."),
    {0},
};
