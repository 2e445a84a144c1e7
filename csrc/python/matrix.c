/* The DeviceMatrix type: its lifetime, its attributes, and its copies. */
#include "python/binding.h"

#include <structmember.h>

PyObject *gmpy_wrap(const gm_array *array)
{
    gmpy_matrix *matrix = PyObject_New(gmpy_matrix, gmpy.matrix_type);
    if (!matrix) {
        gm_buffer_abandon(array->buffer);
        return nullptr;
    }
    gm_array_copy_view(&matrix->array, array);
    matrix->is_readonly = matrix->is_locked = matrix->is_scalar = false;
    matrix->is_view = array->buffer->owners > 1;
    matrix->weak_references = nullptr;
    matrix->exported = nullptr;
    return (PyObject *)matrix;
}

static void matrix_dealloc(PyObject *self)
{
    PyObject *type = (PyObject *)Py_TYPE(self);
    if (((gmpy_matrix *)self)->weak_references)
        PyObject_ClearWeakRefs(self);
    gm_block_release(((gmpy_matrix *)self)->exported);
    gm_buffer_abandon(gmpy_array(self)->buffer);
    PyObject_Free(self);
    Py_DECREF(type);
    if (gmpy_ended_loans)
        gmpy_repay_loans();
}

PyObject *gmpy_scalar_if_0d(PyObject *object)
{
    gmpy_matrix *matrix = (gmpy_matrix *)object;
    if (matrix && !matrix->array.layout.ndim)
        matrix->is_scalar = matrix->is_readonly = true;
    return object;
}

PyObject *gmpy_empty(gm_context *context, gm_dtype dtype, const gm_layout *shape,
                     const gm_order *order)
{
    gm_array array;
    return GMPY_RUN(context, gm_array_empty(&array, context, dtype, shape, order))
               ? nullptr
               : gmpy_wrap(&array);
}

PyObject *gmpy_copy(const gm_array *array, gm_dtype dtype, const gm_order *order)
{
    gm_term term = gm_term_array(array, dtype);
    return gmpy_evaluate(gm_array_context(array), &term, order);
}

int gmpy_check_writable(PyObject *object)
{
    const gmpy_matrix *matrix = (gmpy_matrix *)object;
    if (!matrix->is_readonly)
        return 0;
    if (matrix->is_scalar)
        PyErr_SetString(PyExc_TypeError,
                        "this DeviceMatrix is a scalar, and immutable as NumPy's scalars are");
    else
        PyErr_SetString(PyExc_ValueError, "the destination is read-only");
    return -1;
}

static PyObject *copy_in_order(PyObject *self, gm_dtype dtype, const char *letter)
{
    const gm_array *array = gmpy_array(self);
    gm_order order;
    if (gmpy_parse_order(&order, letter, &array->layout, gm_itemsize(array->dtype)))
        return nullptr;
    return gmpy_copy(array, dtype, &order);
}

/* A copy of a scalar is a scalar. */
static PyObject *same_kind_as(PyObject *original, PyObject *copy)
{
    return ((gmpy_matrix *)original)->is_scalar ? gmpy_scalar_if_0d(copy) : copy;
}

PyObject *gmpy_construct(PyObject *source, PyObject *dtype_argument, PyObject *device,
                         const char *order)
{
    bool has_dtype = dtype_argument != Py_None, is_matrix = gmpy_is_matrix(source);
    gm_dtype dtype = is_matrix ? gmpy_array(source)->dtype : GM_FLOAT64;
    gm_context *context =
        is_matrix && device == Py_None ? gmpy_context(source) : gmpy_parse_device(device);
    if (!context || (has_dtype && gmpy_parse_dtype(&dtype, dtype_argument)))
        return nullptr;
    if (is_matrix && context == gmpy_context(source))
        return copy_in_order(source, dtype, order);

    PyArrayObject *host = is_matrix ? (PyArrayObject *)gmpy_download(gmpy_array(source))
                                    : gmpy_host_array(source, has_dtype ? &dtype : nullptr);
    if (!host)
        return nullptr;
    if (!has_dtype)
        gmpy_find_dtype(&dtype, PyArray_DESCR(host));
    PyObject *matrix = gmpy_upload(context, host, dtype, order);
    Py_DECREF(host);
    return matrix;
}

static PyObject *matrix_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    PyObject *source, *dtype = Py_None, *device = Py_None;
    const char *order = nullptr;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|OO$z:DeviceMatrix",
                                     GMPY_KEYWORDS("array_like", "dtype", "device", "order"),
                                     &source, &dtype, &device, &order) ||
        !(source = gmpy_recognize(source)))
        return nullptr;
    PyObject *matrix = gmpy_construct(source, dtype, device, order);
    Py_DECREF(source);
    return matrix;
}

static PyObject *matrix_copy(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    const char *order = "C";
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|z:copy", GMPY_KEYWORDS("order"),
                                     &order))
        return nullptr;
    return same_kind_as(self, copy_in_order(self, gmpy_array(self)->dtype, order ? order : "C"));
}

static PyObject *matrix_astype(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    const gm_array *array = gmpy_array(self);
    PyObject *dtype_argument, *subok;
    const char *letter = "K";
    NPY_CASTING casting = NPY_UNSAFE_CASTING;
    int copies = true;
    gm_dtype dtype;
    gm_order order;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|zO&Op:astype",
                                     GMPY_KEYWORDS("dtype", "order", "casting", "subok", "copy"),
                                     &dtype_argument, &letter, PyArray_CastingConverter, &casting,
                                     &subok, &copies) ||
        gmpy_parse_native_dtype(&dtype, dtype_argument) ||
        gmpy_check_cast(array->dtype, dtype, casting, "astype") ||
        gmpy_parse_order(&order, letter, &array->layout, gm_itemsize(array->dtype)))
        return nullptr;
    if (!copies && dtype == array->dtype && gmpy_has_order(array, letter))
        return Py_NewRef(self);
    return same_kind_as(self, gmpy_copy(array, dtype, &order));
}

static PyObject *matrix_to_device(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    PyObject *device, *stream = Py_None;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|$O:to_device",
                                     GMPY_KEYWORDS("", "stream"), &device, &stream))
        return nullptr;
    if (stream != Py_None)
        return PyErr_Format(PyExc_ValueError,
                            "gpumat has one stream for each device, so stream must be None");
    gm_context *context = gmpy_parse_device(device);
    if (!context)
        return nullptr;
    return context == gmpy_context(self)
               ? Py_NewRef(self)
               : same_kind_as(self, gmpy_construct(self, Py_None, context->host_object, nullptr));
}

static PyObject *matrix_to_numpy(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    PyObject *out = Py_None;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:to_numpy", GMPY_KEYWORDS("out"),
                                     &out))
        return nullptr;
    if (out == Py_None)
        return gmpy_download(gmpy_array(self));
    if (!PyArray_Check(out))
        return PyErr_Format(PyExc_TypeError, "out must be a NumPy array, not %R", Py_TYPE(out));
    return gmpy_download_into((PyArrayObject *)out, gmpy_array(self), 0) ? nullptr : Py_NewRef(out);
}

static PyObject *matrix_array(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    PyArray_Descr *descr = nullptr;
    PyObject *copy = Py_None;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O&O:__array__",
                                     GMPY_KEYWORDS("dtype", "copy"), PyArray_DescrConverter2,
                                     &descr, &copy))
        return nullptr;
    PyObject *host = copy == Py_False
                         ? PyErr_Format(PyExc_ValueError,
                                        "a DeviceMatrix cannot become a NumPy array without a copy")
                         : gmpy_download(gmpy_array(self));
    PyObject *result =
        host ? PyArray_FromArray((PyArrayObject *)host, descr, NPY_ARRAY_FORCECAST) : nullptr;
    Py_XDECREF(host ? host : (PyObject *)descr);
    return result;
}

static PyObject *matrix_fill(PyObject *self, PyObject *value)
{
    if (gmpy_is_matrix(value) ? gmpy_array(value)->layout.ndim : !PyArray_CheckAnyScalar(value))
        return PyErr_Format(PyExc_ValueError, "fill() needs a single value, not a %R",
                            Py_TYPE(value));
    return gmpy_check_writable(self) || gmpy_assign_object(gmpy_array(self), value)
               ? nullptr
               : Py_NewRef(Py_None);
}

static PyObject *matrix_conjugate(PyObject *self, PyObject *unused)
{
    return gm_is_complex(gmpy_array(self)->dtype) ? gmpy_apply(GM_OP_conjugate, &self, nullptr)
                                                  : Py_NewRef(self);
}

#define CONJUGATE(name)                   \
    {name, matrix_conjugate, METH_NOARGS, \
     name "($self, /)\n--\n\nThe complex conjugate; a real matrix is its own."}

static PyObject *matrix_free(PyObject *self, PyObject *unused)
{
    return GMPY_RUN(gmpy_context(self), gm_array_free(gmpy_array(self))) ? nullptr
                                                                         : Py_NewRef(Py_None);
}

static PyObject *matrix_setflags(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    gmpy_matrix *matrix = (gmpy_matrix *)self;
    PyObject *write = Py_None;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:setflags", GMPY_KEYWORDS("write"),
                                     &write))
        return nullptr;
    int locks = write == Py_None ? matrix->is_readonly : PyObject_Not(write);
    if (locks < 0)
        return nullptr;
    if (!matrix->is_readonly || matrix->is_locked)
        matrix->is_readonly = matrix->is_locked = locks;
    else if (!locks)
        return PyErr_Format(PyExc_ValueError, "this matrix was made read-only, and must stay so");
    Py_RETURN_NONE;
}

static PyMethodDef own_methods[] = {
    GMPY_WITH_KEYWORDS("setflags", matrix_setflags,
                       "setflags($self, /, write=None)\n--\n\nForbid writes through this matrix "
                       "and its later views, or allow them again."),
    GMPY_WITH_KEYWORDS("copy", matrix_copy,
                       "copy($self, /, order='C')\n--\n\nA copy on the same device."),
    GMPY_WITH_KEYWORDS("astype", matrix_astype,
                       "astype($self, /, dtype, order='K', casting='unsafe', subok=True, "
                       "copy=True)\n--\n\nA copy of another type."),
    GMPY_WITH_KEYWORDS("to_device", matrix_to_device,
                       "to_device($self, device, /, *, stream=None)\n--\n\nA copy on another "
                       "device, or this matrix if it is there already."),
    GMPY_WITH_KEYWORDS("to_numpy", matrix_to_numpy,
                       "to_numpy($self, /, out=None)\n--\n\nWait for the values, and copy them to "
                       "a new NumPy array or to out."),
    GMPY_WITH_KEYWORDS(
        "__array__", matrix_array,
        "__array__($self, /, dtype=None, copy=None)\n--\n\nA copy as a NumPy array."),
    CONJUGATE("conj"),
    CONJUGATE("conjugate"),
    {"fill", matrix_fill, METH_O, "fill($self, value, /)\n--\n\nSet every item to value."},
    {"free", matrix_free, METH_NOARGS,
     "free($self, /)\n--\n\nGive the memory back now. Using this matrix or any view of it then "
     "raises ValueError."},
    {},
};

typedef enum {
    SHAPE,
    STRIDES,
    NDIM,
    SIZE,
    ITEMSIZE,
    NBYTES,
    PITCH,
    DTYPE,
    DEVICE,
    IS_FREED,
    FLAGS
} attribute;

static PyObject *matrix_attribute(PyObject *self, void *which)
{
    const gmpy_matrix *matrix = (gmpy_matrix *)self;
    const gm_array *array = &matrix->array;
    const gm_layout *layout = &array->layout;
    int itemsize = gm_itemsize(array->dtype);
    switch ((attribute)(uintptr_t)which) {
    case SHAPE:
        return gmpy_tuple_of(layout->shape, layout->ndim);
    case STRIDES: {
        gm_layout physical;
        gm_buffer_locate(&physical, array->buffer, layout);
        return gmpy_tuple_of(physical.strides, layout->ndim);
    }
    case NDIM:
        return PyLong_FromLong(layout->ndim);
    case SIZE:
        return PyLong_FromLongLong(gm_array_size(array));
    case ITEMSIZE:
        return PyLong_FromLong(itemsize);
    case NBYTES:
        return PyLong_FromLongLong(gm_array_bytes(array));
    case PITCH:
        return PyLong_FromLongLong(array->buffer->pitch_bytes);
    case DTYPE:
        return Py_NewRef((PyObject *)gmpy.descrs[array->dtype]);
    case DEVICE:
        return Py_NewRef(gm_array_context(array)->host_object);
    case IS_FREED:
        return PyBool_FromLong(gm_buffer_is_freed(array->buffer));
    default: {
        gm_order c = gm_order_c(), f = gm_order_f(layout->ndim);
        return gmpy_call_hook(
            "flags", "(ONNNNN)", self, PyBool_FromLong(gm_layout_is_packed(layout, itemsize, &c)),
            PyBool_FromLong(gm_layout_is_packed(layout, itemsize, &f)),
            PyBool_FromLong(!matrix->is_readonly), PyBool_FromLong(matrix->is_scalar),
            PyBool_FromLong(!matrix->is_view));
    }
    }
}

#define ATTRIBUTE(name, which, doc) {name, matrix_attribute, nullptr, doc, (void *)(which)}

static PyGetSetDef own_attributes[] = {
    ATTRIBUTE("shape", SHAPE, "The length of each axis."),
    ATTRIBUTE("strides", STRIDES,
              "The bytes between neighbours along each axis, padding included."),
    ATTRIBUTE("ndim", NDIM, "The number of axes."),
    ATTRIBUTE("size", SIZE, "The number of items."),
    ATTRIBUTE("itemsize", ITEMSIZE, "The bytes in one item."),
    ATTRIBUTE("nbytes", NBYTES, "The bytes in all the items, without padding."),
    ATTRIBUTE("pitch", PITCH, "The bytes from one row of the underlying buffer to the next."),
    ATTRIBUTE("dtype", DTYPE, "The NumPy dtype of the items."),
    ATTRIBUTE("device", DEVICE, "Where the matrix lives."),
    ATTRIBUTE("is_freed", IS_FREED, "Whether free() was called on this matrix or on a view of it."),
    ATTRIBUTE("flags", FLAGS,
              "Contiguity as NumPy would see it, ignoring padding, and whether it can be written."),
    {},
};

/* Appends a table that ends in a zeroed row, whose first member is `key`. */
#define APPEND(all, count, table, key)         \
    for (int row = 0; (table)[row].key; row++) \
    (all)[(count)++] = (table)[row]

int gmpy_matrix_init(PyObject *module)
{
    static PyMethodDef methods[64];
    static PyGetSetDef attributes[32];
    static PyMemberDef members[] = {{"__weaklistoffset__", T_PYSSIZET,
                                     offsetof(gmpy_matrix, weak_references), READONLY, nullptr},
                                    {}};
    PyType_Slot
        slots[80] = {},
        own_slots[] = {
            {Py_tp_doc,
             "DeviceMatrix(array_like, dtype=None, device=None, *, order=None)\n--\n\n"
             "An array of 0 to 16 dimensions in a device's memory, copied from array_like."},
            {Py_tp_new, (void *)matrix_new},
            {Py_tp_dealloc, (void *)matrix_dealloc},
            {Py_tp_methods, methods},
            {Py_tp_getset, attributes},
            {Py_tp_members, members},
            {0, nullptr}};

    PyMethodDef *method_tables[] = {own_methods,         gmpy_dispatch_methods,
                                    gmpy_view_methods,   gmpy_scalar_methods,
                                    gmpy_reduce_methods, gmpy_dlpack_methods};
    PyGetSetDef *attribute_tables[] = {own_attributes, gmpy_view_attributes,
                                       gmpy_cuda_interface_attributes};
    PyType_Slot *slot_tables[] = {own_slots, gmpy_operator_slots, gmpy_indexing_slots,
                                  gmpy_scalar_slots};
    for (int i = 0, count = 0; i < GM_COUNT(method_tables); i++)
        APPEND(methods, count, method_tables[i], ml_name);
    for (int i = 0, count = 0; i < GM_COUNT(attribute_tables); i++)
        APPEND(attributes, count, attribute_tables[i], name);
    for (int i = 0, count = 0; i < GM_COUNT(slot_tables); i++)
        APPEND(slots, count, slot_tables[i], slot);

    PyType_Spec spec = {"gpumat.DeviceMatrix", sizeof(gmpy_matrix), 0, Py_TPFLAGS_DEFAULT, slots};
    gmpy.matrix_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return gmpy.matrix_type ? PyModule_AddType(module, gmpy.matrix_type) : -1;
}
