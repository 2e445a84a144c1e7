/* Functions that ask only about an array's shape or type. */
#include "python/binding.h"

/* NumPy's function without its dispatch, which would come back here. It reads only attributes. */
static PyObject *ask_numpy(const char *name, PyObject *arguments, PyObject *keywords)
{
    PyObject *function = PyObject_GetAttrString(gmpy.numpy, name),
             *plain = function ? PyObject_GetAttrString(function, "__wrapped__") : nullptr,
             *answer = plain ? PyObject_Call(plain, arguments, keywords) : nullptr;
    Py_XDECREF(function);
    Py_XDECREF(plain);
    return answer;
}

GMPY_DEFINE_QUICK(shape, gmpy_tuple_of(gmpy_array(a)->layout.shape, gmpy_array(a)->layout.ndim),
                  ask_numpy)
GMPY_DEFINE_QUICK(ndim, PyLong_FromLong(gmpy_array(a)->layout.ndim), ask_numpy)
GMPY_DEFINE_QUICK(size, PyLong_FromLongLong(gm_array_size(gmpy_array(a))), ask_numpy)
GMPY_DEFINE_QUICK(iscomplexobj, PyBool_FromLong(gm_is_complex(gmpy_array(a)->dtype)), ask_numpy)
GMPY_DEFINE_QUICK(isrealobj, PyBool_FromLong(!gm_is_complex(gmpy_array(a)->dtype)), ask_numpy)

PyMethodDef gmpy_inquiry_functions[] = {
    GMPY_QUICK(shape, "(a)\n--\n\nThe length of each axis."),
    GMPY_QUICK(ndim, "(a)\n--\n\nThe number of axes."),
    GMPY_QUICK(size, "(a, axis=None)\n--\n\nThe number of items, in all or along an axis."),
    GMPY_QUICK(iscomplexobj, "(x)\n--\n\nWhether an array's type is complex."),
    GMPY_QUICK(isrealobj, "(x)\n--\n\nWhether an array's type is not complex."),
    {},
};
