/* Sharing memory with other libraries, through version 3 of __cuda_array_interface__. */
#include "python/binding.h"

enum { LEGACY_STREAM = 1 };

static PyObject *export_interface(PyObject *self, void *unused)
{
    gmpy_matrix *matrix = (gmpy_matrix *)self;
    const gm_array *array = &matrix->array;
    gm_context *context = gm_array_context(array);
    if (context->device->backend != &gm_cuda_backend)
        return PyErr_Format(PyExc_AttributeError, "a matrix on %s has no __cuda_array_interface__",
                            context->device->label);
    if (GMPY_RUN(context, gm_array_share(array)))
        return nullptr;
    /* A consumer keeps this object and never says when it is done, so free() must spare the block.
     */
    if (!matrix->exported) {
        matrix->exported = array->buffer->block;
        matrix->exported->references++;
    }

    const gm_layout *layout = &array->layout;
    gm_order order = gm_order_c();
    char *address =
        gm_array_size(array) ? (char *)gm_array_handle(array) + layout->offset : nullptr;
    return Py_BuildValue(
        "{sN sN sN s(NN) si si}", "shape", gmpy_tuple_of(layout->shape, layout->ndim), "typestr",
        PyObject_GetAttrString((PyObject *)gmpy.descrs[array->dtype], "str"), "strides",
        gm_layout_is_packed(layout, gm_itemsize(array->dtype), &order)
            ? Py_NewRef(Py_None)
            : gmpy_tuple_of(layout->strides, layout->ndim),
        "data", PyLong_FromVoidPtr(address), PyBool_FromLong(matrix->is_readonly), "version", 3,
        "stream", LEGACY_STREAM);
}

PyGetSetDef gmpy_cuda_interface_attributes[] = {
    {"__cuda_array_interface__", export_interface, nullptr,
     "On cuda, the description through which other libraries share this matrix.", nullptr},
    {},
};

static int parse_layout(gmpy_loan *offer, PyObject *shape, PyObject *strides)
{
    gm_layout *layout = &offer->layout, steps;
    gm_order order = gm_order_c();
    if (gmpy_parse_shape(layout, shape) ||
        gmpy_check(gm_layout_check_shape(layout, gm_itemsize(offer->dtype))))
        return -1;
    gm_layout_pack(layout, gm_itemsize(offer->dtype), &order);
    if (strides == Py_None)
        return 0;
    if (gmpy_parse_shape(&steps, strides))
        return -1;
    if (steps.ndim != layout->ndim) {
        PyErr_Format(PyExc_ValueError, "the strides %R do not go with the shape %R", strides,
                     shape);
        return -1;
    }
    memcpy(layout->strides, steps.shape, (size_t)steps.ndim * sizeof *steps.shape);
    return 0;
}

static gm_context *context_holding(const char *address)
{
    int index = 0, count;
    if (gmpy_check(gm_device_count(&count, "cuda")) ||
        (address && gmpy_check(gm_cuda_backend.locate(&index, address))))
        return nullptr;
    PyObject *name = PyUnicode_FromFormat("cuda:%d", index);
    gm_context *context = name ? gmpy_parse_device(name) : nullptr;
    Py_XDECREF(name);
    return context;
}

static void release_owner(void *owner)
{
    Py_DECREF((PyObject *)owner);
}

static PyObject *import_interface(PyObject *module, PyObject *arguments)
{
    PyObject *owner, *shape, *strides, *dtype;
    unsigned long long address, stream;
    int is_readonly;
    gmpy_loan offer;
    if (!PyArg_ParseTuple(arguments, "O(Kp)OOOK", &owner, &address, &is_readonly, &shape, &strides,
                          &dtype, &stream) ||
        gmpy_parse_dtype(&offer.dtype, dtype) || parse_layout(&offer, shape, strides) ||
        !(offer.context = context_holding((char *)(uintptr_t)address)))
        return nullptr;
    offer.address = (char *)(uintptr_t)address;
    offer.is_readonly = is_readonly;
    const char *problem = gmpy_loan_problem(&offer);
    if (problem)
        return PyErr_Format(PyExc_BufferError, "the CUDA array %s", problem);
    gm_device *device = offer.context->device;
    if (stream > LEGACY_STREAM &&
        GMPY_RUN(offer.context,
                 device->ops->order_streams(device, (void *)(uintptr_t)stream, nullptr)))
        return nullptr;
    return gmpy_borrow(&offer, release_owner, Py_NewRef(owner));
}

PyMethodDef gmpy_cuda_interface_functions[] = {
    {"_import_interface", import_interface, METH_VARARGS,
     "_import_interface(owner, data, shape, strides, dtype, stream, /)\n--\n\nA matrix over the "
     "memory that a __cuda_array_interface__ describes."},
    {},
};
