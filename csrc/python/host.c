/* Taking arrays from the host, and giving them back. */
#include "python/binding.h"

#include "array/evaluate.h"
#include "array/transfer.h"

/* Below this, the host casts or copies an array in about the time of one call to the device. */
static const int64_t small_bytes = 128 * GM_KIB;

bool gmpy_is_array_of(PyObject *object, const char *module_name, const char *class_name)
{
    if (!PyArray_Check(object) || PyArray_CheckExact(object))
        return false;
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), module_name);
    PyObject *type = module ? PyObject_GetAttrString(module, class_name) : nullptr;
    bool is_one = type && PyObject_TypeCheck(object, (PyTypeObject *)type);
    Py_XDECREF(type);
    PyErr_Clear();
    return is_one;
}

static void refuse_dtype(PyArray_Descr *descr)
{
    const char *cause =
        descr->kind == 'O'
            ? "Python objects; if they are all numbers, convert them with astype(float)"
        : strchr("SUT", descr->kind) ? "strings"
        : strchr("mM", descr->kind)  ? "dates or durations"
        : strchr("fc", descr->kind)  ? "extended precision; pass a dtype to round to"
                                     : "structured or user-defined items";
    PyErr_Format(PyExc_TypeError, "gpumat cannot take an array of %R, which holds %s", descr,
                 cause);
}

static PyArrayObject *convert(PyObject *object, const gm_dtype *dtype)
{
    PyArray_Descr *descr =
        dtype ? (PyArray_Descr *)Py_NewRef((PyObject *)gmpy.descrs[*dtype]) : nullptr;
    return (PyArrayObject *)PyArray_FromAny(object, descr, 0, 0, NPY_ARRAY_FORCECAST, nullptr);
}

PyArrayObject *gmpy_host_array(PyObject *object, const gm_dtype *dtype)
{
    if (gmpy_is_array_of(object, "numpy.ma", "MaskedArray")) {
        PyErr_SetString(
            PyExc_TypeError,
            "gpumat cannot take a masked array, whose mask would be lost; use its filled() method");
        return nullptr;
    }
    PyArrayObject *host =
        PyArray_Check(object) ? (PyArrayObject *)Py_NewRef(object) : convert(object, dtype);
    gm_dtype own;
    if (!host ||
        (gmpy_find_dtype(&own, PyArray_DESCR(host)) && !gmpy_check_ndim(PyArray_NDIM(host))))
        return host;
    PyArrayObject *rounded = nullptr;
    if (!PyErr_Occurred() && !gmpy_check_ndim(PyArray_NDIM(host))) {
        if (dtype && strchr("fc", PyArray_DESCR(host)->kind))
            rounded = convert((PyObject *)host, dtype);
        else
            refuse_dtype(PyArray_DESCR(host));
    }
    Py_DECREF(host);
    return rounded;
}

static gm_dtype dtype_of(PyArrayObject *host)
{
    gm_dtype dtype = GM_BOOL;
    gmpy_find_dtype(&dtype, PyArray_DESCR(host));
    return dtype;
}

static void describe(gm_host_array *out, PyArrayObject *host)
{
    gm_dtype dtype = dtype_of(host);
    out->data = PyArray_BYTES(host);
    out->itemsize = gm_itemsize(dtype);
    out->swapped_bytes = PyArray_ISNOTSWAPPED(host) ? 0 : gm_itemsize(gm_real_dtype(dtype));
    out->is_pinned = false;
    gmpy_layout_of(&out->layout, host);
}

/* Leading axes of length one may be more than the destination has. */
static void trim_to(gm_layout *layout, int ndim)
{
    while (layout->ndim > ndim && layout->shape[0] == 1)
        gm_layout_remove(layout, 0);
}

static int assign_matrix(const gm_array *to, PyObject *matrix)
{
    gm_array from = *gmpy_array(matrix);
    trim_to(&from.layout, to->layout.ndim);
    gm_term term = gm_term_array(&from, to->dtype);
    return gmpy_assign(to, &term);
}

int gmpy_upload_into(const gm_array *to, PyArrayObject *host, int64_t mark)
{
    gm_context *context = gm_array_context(to);
    gm_host_array from;
    describe(&from, host);
    trim_to(&from.layout, to->layout.ndim);
    bool is_same_shape = gm_layout_same_shape(&from.layout, &to->layout),
         is_same_type = dtype_of(host) == to->dtype;
    if (context->runs_kernels && is_same_shape && is_same_type)
        return GMPY_RUN(context, gm_upload(to, &from, mark));

    /* The device casts faster, if it has the type and room to spare for it. */
    int64_t nbytes = PyArray_NBYTES(host);
    bool casts_here = context->runs_kernels && !is_same_type &&
                      (nbytes < small_bytes || nbytes > gm_pool_capacity(&context->memory) / 8 ||
                       gm_context_check_dtype(context, dtype_of(host)));
    PyObject *source =
        casts_here ? gmpy_call_quietly(
                         Py_BuildValue("NO", PyObject_GetAttrString((PyObject *)host, "astype"),
                                       gmpy.descrs[to->dtype]),
                         nullptr)
                   : gmpy_lend(context, host);
    if (!source)
        return -1;
    int result = casts_here ? gmpy_upload_into(to, (PyArrayObject *)source, mark)
                            : assign_matrix(to, source);
    Py_DECREF(source);
    return result;
}

static int assign_recognized(const gm_array *to, PyObject *value)
{
    if (gmpy_is_matrix(value))
        return assign_matrix(to, value);
    PyArrayObject *host = nullptr;
    if (!PyArray_IsPythonNumber(value) && !(host = gmpy_host_array(value, &to->dtype)))
        return -1;
    gm_term term = {GM_TERM_SCALAR, to->dtype, .scalar = {{0, 0}}};
    int result;
    if (host && PyArray_NDIM(host))
        result = gmpy_upload_into(to, host, 0);
    else
        result = gmpy_pack_scalar(&term.scalar, to->dtype, host ? (PyObject *)host : value)
                     ? -1
                     : gmpy_assign(to, &term);
    Py_XDECREF((PyObject *)host);
    return result;
}

int gmpy_assign_object(const gm_array *to, PyObject *value)
{
    if (!(value = gmpy_recognize(value)))
        return -1;
    int result = assign_recognized(to, value);
    Py_DECREF(value);
    return result;
}

PyObject *gmpy_upload(gm_context *context, PyArrayObject *host, gm_dtype dtype, const char *letter)
{
    gm_layout layout;
    gm_order order;
    gmpy_layout_of(&layout, host);
    if (gmpy_parse_order(&order, letter, &layout, (int)PyArray_ITEMSIZE(host)))
        return nullptr;
    PyObject *matrix = gmpy_empty(context, dtype, &layout, &order);
    if (matrix && gmpy_upload_into(gmpy_array(matrix), host, 0))
        Py_CLEAR(matrix);
    return matrix;
}

PyObject *gmpy_lend(gm_context *context, PyArrayObject *host)
{
    if (!context->runs_kernels)
        return gmpy_adopt(context, host, false);

    /* What is broadcast crosses the bus once, and stays broadcast. */
    gm_host_array from;
    describe(&from, host);
    gm_layout full = from.layout;
    for (int axis = 0; axis < full.ndim; axis++)
        if (!full.strides[axis])
            from.layout.shape[axis] = gm_min(full.shape[axis], 1);
    gm_order order = gm_order_of_copy(&from.layout, from.itemsize);
    PyObject *matrix = gmpy_empty(context, dtype_of(host), &from.layout, &order);
    if (matrix && GMPY_RUN(context, gm_upload(gmpy_array(matrix), &from, 0)))
        Py_CLEAR(matrix);
    if (matrix && !gm_layout_same_shape(&full, &from.layout)) {
        gm_layout_broadcast(&gmpy_array(matrix)->layout, &full);
        ((gmpy_matrix *)matrix)->is_readonly = true;
    }
    return matrix;
}

PyObject *gmpy_as_matrix(PyObject *object, gm_context *context)
{
    if (!(object = gmpy_recognize(object)))
        return nullptr;
    PyObject *matrix = nullptr;
    if (!gmpy_is_matrix(object)) {
        PyArrayObject *host = context || (context = gmpy_parse_device(nullptr))
                                  ? gmpy_host_array(object, nullptr)
                                  : nullptr;
        matrix = host ? gmpy_lend(context, host) : nullptr;
        Py_XDECREF((PyObject *)host);
    } else if (context && context != gmpy_context(object)) {
        gmpy_raise(gm_fail_mixed_devices(context, gmpy_context(object)));
    } else {
        matrix = Py_NewRef(object);
    }
    Py_DECREF(object);
    return matrix;
}

/* Tells gpumat.testing, while it listens, of what on a GPU is a download. */
static int announce_download(const gm_array *array)
{
    if (!PyDict_GetItemString(gmpy.hooks, "download"))
        return 0;
    PyObject *done =
        gmpy_call_hook("download", "(N)", gmpy_tuple_of(array->layout.shape, array->layout.ndim));
    Py_XDECREF(done);
    return done ? 0 : -1;
}

/* Shapes and types are equal, and `host` is in the native byte order. */
static int fetch(PyArrayObject *host, const gm_array *array, bool is_pinned, int64_t mark)
{
    gm_context *context = gm_array_context(array);
    if (announce_download(array))
        return -1;
    if (!context->runs_kernels) {
        PyObject *view = gmpy_host_view(array);
        int result = view ? PyArray_CopyInto(host, (PyArrayObject *)view) : -1;
        Py_XDECREF(view);
        return result;
    }
    gm_host_array to;
    describe(&to, host);
    to.is_pinned = is_pinned;
    return GMPY_RUN(context, gm_download(&to, array, mark));
}

/* Leaves *out null if the pool of pinned memory is full. */
static gm_status take_pinned(gm_block **out, gm_context *context, int64_t nbytes)
{
    gm_status status = gm_pool_alloc(out, &context->results, nbytes);
    return status == GM_ERR_MEMORY ? GM_OK : status;
}

PyObject *gmpy_download(const gm_array *array)
{
    gm_context *context = gm_array_context(array);
    int itemsize = gm_itemsize(array->dtype);
    gm_layout layout = array->layout;
    gm_order order = gm_order_of_copy(&layout, itemsize);
    gm_layout_pack(&layout, itemsize, &order);

    gm_block *block = nullptr;
    if (gmpy_check(gm_array_check_alive(array)) ||
        (context->runs_kernels && gm_array_bytes(array) >= small_bytes &&
         GMPY_RUN(context, take_pinned(&block, context, gm_array_bytes(array)))))
        return nullptr;
    PyObject *host = gmpy_ndarray_over(block, array->dtype, &layout);
    if (host && fetch((PyArrayObject *)host, array, block && context->device->ops->pin, 0))
        Py_CLEAR(host);
    return host;
}

static int check_host_destination(PyArrayObject *host)
{
    PyArrayObject *checked = gmpy_host_array((PyObject *)host, nullptr);
    Py_XDECREF((PyObject *)checked);
    return checked ? PyArray_FailUnlessWriteable(host, "the destination") : -1;
}

int gmpy_download_into(PyArrayObject *host, const gm_array *array, int64_t mark)
{
    if (check_host_destination(host) ||
        gmpy_check_cast(array->dtype, dtype_of(host), NPY_SAME_KIND_CASTING, "to_numpy"))
        return -1;
    gm_layout layout;
    gmpy_layout_of(&layout, host);
    if (!gm_layout_same_shape(&layout, &array->layout)) {
        PyErr_Format(PyExc_ValueError, "out has shape %s, but the matrix has shape %s",
                     gm_layout_describe(&layout).text, gm_layout_describe(&array->layout).text);
        return -1;
    }
    if (dtype_of(host) == array->dtype && PyArray_ISNOTSWAPPED(host))
        return fetch(host, array, false, mark);
    PyObject *copy = gmpy_download(array);
    int result = copy ? PyArray_CopyInto(host, (PyArrayObject *)copy) : -1;
    Py_XDECREF(copy);
    return result;
}

/* On cpu, NumPy writes straight to an array in its own byte order. */
static bool is_written_in_place(PyArrayObject *host, const gm_context *context)
{
    return !context->runs_kernels && PyArray_ISNOTSWAPPED(host);
}

int gmpy_destination_open(gmpy_destination *out, PyObject *given, gm_context *context, bool is_read)
{
    *out = (gmpy_destination){given, nullptr};
    PyArrayObject *host = (PyArrayObject *)given;
    if (gmpy_is_matrix(given)) {
        out->matrix = gmpy_check_writable(given) ? nullptr : gmpy_as_matrix(given, context);
    } else if (!PyArray_Check(given)) {
        PyErr_Format(PyExc_TypeError,
                     "the destination must be a DeviceMatrix or a NumPy array, not %R",
                     Py_TYPE(given));
    } else if (check_host_destination(host)) {
        return -1;
    } else if (is_written_in_place(host, context)) {
        out->matrix = gmpy_lend(context, host);
    } else if (is_read) {
        out->matrix = gmpy_upload(context, host, dtype_of(host), nullptr);
    } else {
        gm_layout layout;
        gmpy_layout_of(&layout, host);
        gm_order order = gm_order_of_copy(&layout, (int)PyArray_ITEMSIZE(host));
        out->matrix = gmpy_empty(context, dtype_of(host), &layout, &order);
    }
    return out->matrix ? 0 : -1;
}

PyObject *gmpy_destination_close(gmpy_destination *destination, int result)
{
    PyArrayObject *host = (PyArrayObject *)destination->given;
    if (!result && destination->matrix != destination->given)
        result = is_written_in_place(host, gmpy_context(destination->matrix))
                     ? announce_download(gmpy_array(destination->matrix))
                     : gmpy_download_into(host, gmpy_array(destination->matrix), 0);
    Py_DECREF(destination->matrix);
    return result ? nullptr : Py_NewRef(destination->given);
}
