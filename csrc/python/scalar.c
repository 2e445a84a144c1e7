/* A matrix as a Python value. Each of these waits for the device. */
#include "python/binding.h"

/* The one item, as a NumPy scalar, which already knows how to convert, round and print. */
static PyObject *only_item(PyObject *self, PyObject *error, const char *purpose)
{
    gm_array item = *gmpy_array(self);
    if (gm_array_size(&item) != 1)
        return PyErr_Format(error, "%s needs a matrix of one item, not of shape %s", purpose,
                            gm_layout_describe(&item.layout).text);
    item.layout.ndim = 0;
    return PyArray_Return((PyArrayObject *)gmpy_download(&item));
}

static PyObject *convert(PyObject *self, PyObject *(*conversion)(PyObject *), const char *purpose)
{
    const gm_layout *layout = &gmpy_array(self)->layout;
    if (layout->ndim)
        return PyErr_Format(PyExc_TypeError, "%s needs a 0-dimensional matrix, not one of shape %s",
                            purpose, gm_layout_describe(layout).text);
    PyObject *item = only_item(self, PyExc_TypeError, purpose),
             *result = item ? conversion(item) : nullptr;
    Py_XDECREF(item);
    return result;
}

bool gmpy_is_integer_scalar(PyObject *object)
{
    return gmpy_is_matrix(object) && ((gmpy_matrix *)object)->is_scalar &&
           !gm_is_inexact(gmpy_array(object)->dtype) && gmpy_array(object)->dtype != GM_BOOL;
}

static PyObject *matrix_float(PyObject *self)
{
    return convert(self, PyNumber_Float, "float()");
}

static PyObject *matrix_int(PyObject *self)
{
    return convert(self, PyNumber_Long, "int()");
}

static PyObject *matrix_index(PyObject *self)
{
    gm_dtype dtype = gmpy_array(self)->dtype;
    if (gm_is_inexact(dtype) || dtype == GM_BOOL)
        return PyErr_Format(PyExc_TypeError, "a matrix of %s cannot be interpreted as an integer",
                            gm_dtypes[dtype].name);
    return convert(self, PyNumber_Index, "an integer index");
}

static PyObject *to_complex(PyObject *item)
{
    return PyObject_CallFunctionObjArgs((PyObject *)&PyComplex_Type, item, nullptr);
}

static PyObject *matrix_complex(PyObject *self, PyObject *unused)
{
    return convert(self, to_complex, "complex()");
}

static int matrix_bool(PyObject *self)
{
    PyObject *item = only_item(self, PyExc_ValueError,
                               "the truth value is ambiguous (use any() or all()): bool()");
    int truth = item ? PyObject_IsTrue(item) : -1;
    Py_XDECREF(item);
    return truth;
}

static Py_hash_t matrix_hash(PyObject *self)
{
    if (!((gmpy_matrix *)self)->is_scalar)
        return PyObject_HashNotImplemented(self);
    PyObject *item = only_item(self, PyExc_TypeError, "hash()");
    Py_hash_t hash = item ? PyObject_Hash(item) : -1;
    Py_XDECREF(item);
    return hash;
}

static PyObject *matrix_item(PyObject *self, PyObject *indices)
{
    Py_ssize_t count = PyTuple_Size(indices);
    PyObject *first = count == 1 ? PyTuple_GetItem(indices, 0) : nullptr, *chosen;
    if (!count)
        chosen = Py_NewRef(self);
    else if (first && !PyTuple_Check(first))
        chosen = gmpy_call_hook("flat_item", "(OO)", self, first);
    else
        chosen = PyObject_GetItem(self, first ? first : indices);
    PyObject *item = chosen ? only_item(chosen, PyExc_ValueError, "item()") : nullptr;
    PyObject *value = item ? PyObject_CallMethod(item, "item", nullptr) : nullptr;
    Py_XDECREF(chosen);
    Py_XDECREF(item);
    return value;
}

static PyObject *matrix_tolist(PyObject *self, PyObject *unused)
{
    PyObject *host = gmpy_download(gmpy_array(self)),
             *list = host ? PyArray_ToList((PyArrayObject *)host) : nullptr;
    Py_XDECREF(host);
    return list;
}

PyType_Slot gmpy_scalar_slots[] = {
    {Py_nb_float, (void *)matrix_float}, {Py_nb_int, (void *)matrix_int},
    {Py_nb_index, (void *)matrix_index}, {Py_nb_bool, (void *)matrix_bool},
    {Py_tp_hash, (void *)matrix_hash},   {0, nullptr},
};

PyMethodDef gmpy_scalar_methods[] = {
    {"__complex__", matrix_complex, METH_NOARGS, "__complex__($self, /)\n--\n\ncomplex(self)"},
    {"item", matrix_item, METH_VARARGS,
     "item($self, /, *args)\n--\n\nOne item, as a Python number."},
    {"tolist", matrix_tolist, METH_NOARGS,
     "tolist($self, /)\n--\n\nThe items, as nested lists of Python numbers."},
    {},
};
