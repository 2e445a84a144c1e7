/* The two protocols through which NumPy hands its calls to a DeviceMatrix. */
#include "python/binding.h"

static PyObject *array_ufunc(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    Py_ssize_t count = PyTuple_Size(arguments);
    if (count < 3 || !PyUnicode_Check(PyTuple_GetItem(arguments, 1)))
        return PyErr_Format(PyExc_TypeError,
                            "__array_ufunc__() needs a ufunc, the name of a method, and inputs");
    PyObject *ufunc = PyTuple_GetItem(arguments, 0), *method = PyTuple_GetItem(arguments, 1);
    for (Py_ssize_t i = 2; i < count; i++) {
        PyObject *input = PyTuple_GetItem(arguments, i);
        if (gmpy_defers_to(input) && PyObject_HasAttrString(input, "__array_ufunc__"))
            Py_RETURN_NOTIMPLEMENTED;
    }
    PyObject *inputs = PyTuple_GetSlice(arguments, 2, count),
             *ours = PyDict_GetItem(gmpy.ufuncs, ufunc);
    if (!inputs)
        return nullptr;
    PyObject *result = ours && !PyUnicode_CompareWithASCIIString(method, "__call__")
                           ? PyObject_Call(ours, inputs, keywords)
                           : gmpy_call_hook("array_ufunc", "(OOOO)", ufunc, method, inputs,
                                            keywords ? keywords : Py_None);
    Py_DECREF(inputs);
    return result;
}

/* Matplotlib takes what NumPy's functions return for ndarrays. Given a matrix, plot_surface would
 * apply its strides to a dense download, and draw whatever lies beyond that. */
static bool is_called_by_plotter()
{
    static PyObject *key;
    key = key ? key : PyUnicode_InternFromString("__name__");
    PyObject *globals = PyEval_GetGlobals(),
             *name = globals && key ? PyDict_GetItem(globals, key) : nullptr;
    const char *text = name ? PyUnicode_AsUTF8AndSize(name, nullptr) : nullptr;
    if (!text)
        PyErr_Clear();
    return text && (!strncmp(text, "matplotlib.", strlen("matplotlib.")) ||
                    !strncmp(text, "mpl_toolkits.", strlen("mpl_toolkits.")));
}

static bool are_ours_or_numpys(PyObject *types)
{
    for (Py_ssize_t i = 0; i < PyTuple_Size(types); i++) {
        PyObject *type = PyTuple_GetItem(types, i);
        if (type != (PyObject *)gmpy.matrix_type &&
            !(PyType_Check(type) && PyType_IsSubtype((PyTypeObject *)type, &PyArray_Type)))
            return false;
    }
    return true;
}

static PyObject *answer(PyObject *self, PyObject *function, PyObject *arguments, PyObject *keywords)
{
    if (is_called_by_plotter())
        return gmpy_call_hook("run_on_downloads", "(OOO)", function, arguments, keywords);
    if (gmpy_enter_device(gmpy_context(self))) /* NumPy does not pass like= on: it is `self` */
        return nullptr;
    PyObject *ours = PyDict_GetItem(gmpy.functions, function);
    PyObject *result =
        ours ? PyObject_Call(ours, arguments, PyDict_Size(keywords) ? keywords : nullptr)
             : gmpy_call_hook("array_function", "(OOO)", function, arguments, keywords);
    gmpy_exit_device();
    return result;
}

static PyObject *array_function(PyObject *self, PyObject *const *given, Py_ssize_t count)
{
    if (count != 4 || !PyDict_Check(given[3]))
        return PyErr_Format(PyExc_TypeError,
                            "__array_function__() needs a function, types, arguments and a dict");
    PyObject *types = PySequence_Tuple(given[1]),
             *arguments = types ? PySequence_Tuple(given[2]) : nullptr;
    PyObject *result = !arguments                  ? nullptr
                       : are_ours_or_numpys(types) ? answer(self, given[0], arguments, given[3])
                                                   : Py_NewRef(Py_NotImplemented);
    Py_XDECREF(types);
    Py_XDECREF(arguments);
    return result;
}

PyMethodDef gmpy_dispatch_methods[] = {
    GMPY_WITH_KEYWORDS("__array_ufunc__", array_ufunc,
                       "__array_ufunc__($self, ufunc, method, /, *inputs, **kwargs)\n--\n\nRun a "
                       "NumPy ufunc on the device."),
    {"__array_function__", (PyCFunction)(void (*)())array_function, METH_FASTCALL,
     "__array_function__($self, function, types, args, kwargs, /)\n--\n\nRun a NumPy function on "
     "the device."},
    {},
};
