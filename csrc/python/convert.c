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
        return nullptr;
    if (stays)
        return Py_NewRef(source);
    if (!copies && wanted.copy != Py_None)
        return PyErr_Format(PyExc_ValueError, "this needs a copy, which copy=False forbids");
    return gmpy_construct(source, wanted.dtype, wanted.device, wanted.order);
}

static PyObject *convert(PyObject *source, const wishes *wanted)
{
    PyObject *recognized = gmpy_recognize(source),
             *matrix = recognized ? convert_recognized(recognized, *wanted) : nullptr;
    Py_XDECREF(recognized);
    return matrix;
}

PyObject *gmpy_asarray(PyObject *source)
{
    return convert(source, &(wishes){Py_None, Py_None, Py_None, Py_None, nullptr});
}

static PyObject *as_wished(const char *name, PyObject *arguments, PyObject *keywords)
{
    wishes wanted = {Py_None, Py_None, Py_None, Py_None, nullptr};
    PyObject *source;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|Oz$OOO:asarray",
                                     GMPY_KEYWORDS("a", "dtype", "order", "device", "copy", "like"),
                                     &source, &wanted.dtype, &wanted.order, &wanted.device,
                                     &wanted.copy, &wanted.like))
        return nullptr;
    return convert(source, &wanted);
}

static PyObject *in_order(PyObject *source, PyObject *dtype, PyObject *like, const char *order)
{
    PyObject *matrix = convert(source, &(wishes){dtype, Py_None, Py_None, like, order});
    if (!matrix || gmpy_array(matrix)->layout.ndim)
        return matrix;
    PyObject *vector = PyObject_GetItem(matrix, Py_None);
    Py_DECREF(matrix);
    return vector;
}

static PyObject *in_named_order(const char *name, PyObject *arguments, PyObject *keywords)
{
    bool is_fortran = !strcmp(name, "asfortranarray");
    PyObject *source, *dtype = Py_None, *like = Py_None;
    if (!PyArg_ParseTupleAndKeywords(
            arguments, keywords, is_fortran ? "O|O$O:asfortranarray" : "O|O$O:ascontiguousarray",
            GMPY_KEYWORDS("a", "dtype", "like"), &source, &dtype, &like))
        return nullptr;
    return in_order(source, dtype, like, is_fortran ? "F" : "C");
}

GMPY_DEFINE_QUICK(asarray, Py_NewRef(a), as_wished)
GMPY_DEFINE_QUICK(ascontiguousarray, in_order(a, Py_None, Py_None, "C"), in_named_order)
GMPY_DEFINE_QUICK(asfortranarray, in_order(a, Py_None, Py_None, "F"), in_named_order)

PyMethodDef gmpy_convert_functions[] = {
    GMPY_QUICK(
        asarray,
        "(a, dtype=None, order=None, *, device=None, copy=None, like=None)\n--\n\n`a` itself "
        "if it is a matrix of the right type, order and device, and otherwise a copy.\n\nAnother "
        "library's GPU array counts as a matrix, so its memory is shared."),
    GMPY_QUICK(
        ascontiguousarray,
        "(a, dtype=None, *, like=None)\n--\n\nThe array in C order, copied only if need be."),
    GMPY_QUICK(
        asfortranarray,
        "(a, dtype=None, *, like=None)\n--\n\nThe array in Fortran order, copied only if need be."),
    {},
};
