/* Sharing memory with other libraries, through DLPack 1.x capsules. */
#include "python/binding.h"

/* These follow dlpack.h. */
enum {
    DL_CPU = 1,
    DL_CUDA = 2,
    DL_CUDA_HOST = 3,
    DL_OPENCL = 4,
    DL_READ_ONLY = 1,
    DL_IS_COPIED = 2
};

typedef struct {
    void *data;
    int32_t device_type, device_index, ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t offset;
} dl_tensor;

typedef struct dl_plain {
    dl_tensor tensor;
    void *context;
    void (*deleter)(struct dl_plain *);
} dl_plain;

typedef struct dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct dl_versioned *);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

static const char plain_name[] = "dltensor", versioned_name[] = "dltensor_versioned";

static uint8_t code_of(gm_dtype dtype)
{
    static const char kinds[] = "iuf--cb";
    return (uint8_t)(strchr(kinds, gm_dtypes[dtype].kind) - kinds);
}

static int device_type_of(const gm_device *device)
{
    return device->backend == &gm_cuda_backend     ? DL_CUDA
           : device->backend == &gm_opencl_backend ? DL_OPENCL
                                                   : DL_CPU;
}

/* ---- export */

typedef struct {
    dl_plain plain;
    dl_versioned versioned;
    gm_layout layout;
    gm_block *block;
} exported;

/* A consumer may let go on any thread, and after Python has shut down. */
static void end_export(exported *self)
{
    if (!Py_IsInitialized())
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    gm_block_release(self->block);
    PyMem_Free(self);
    gmpy_repay_loans();
    PyGILState_Release(state);
}

static void delete_plain(dl_plain *tensor)
{
    end_export(tensor->context);
}

static void delete_versioned(dl_versioned *tensor)
{
    end_export(tensor->context);
}

static void drop_unused_capsule(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, plain_name) || PyCapsule_IsValid(capsule, versioned_name))
        end_export(PyCapsule_GetContext(capsule));
}

/* `stream` is null for one that is ordered with ours anyway. */
static gm_status share(const gm_array *array, void *stream)
{
    gm_device *device = gm_array_context(array)->device;
    GM_TRY(gm_array_share(array));
    if (!device->ops->order_streams)
        return gm_context_wait(gm_array_context(array));
    if (!stream)
        return GM_OK;
    array->buffer->block->is_on_other_stream = true;
    return device->ops->order_streams(device, nullptr, stream);
}

static PyObject *capsule_of(PyObject *matrix, void *stream, bool is_versioned, bool is_copy)
{
    const gm_array *array = gmpy_array(matrix);
    gm_device *device = gmpy_context(matrix)->device;
    if (GMPY_RUN(gmpy_context(matrix), share(array, stream)))
        return nullptr;
    exported *self = PyMem_Malloc(sizeof *self);
    if (!self)
        return PyErr_NoMemory();

    int itemsize = gm_itemsize(array->dtype), type = device_type_of(device);
    self->layout = array->layout;
    for (int axis = 0; axis < self->layout.ndim; axis++)
        self->layout.strides[axis] /= itemsize;
    self->block = array->buffer->block;
    self->block->references++;
    /* Most consumers ignore the offset, so it is used only where there is no address to add to. */
    int64_t kept_apart = type == DL_OPENCL ? array->layout.offset : 0;
    dl_tensor tensor = {(char *)self->block->handle + array->layout.offset - kept_apart,
                        type,
                        device->index,
                        self->layout.ndim,
                        code_of(array->dtype),
                        (uint8_t)(8 * itemsize),
                        1,
                        self->layout.shape,
                        self->layout.strides,
                        (uint64_t)kept_apart};
    self->plain = (dl_plain){tensor, self, delete_plain};
    uint64_t flags =
        (((gmpy_matrix *)matrix)->is_readonly ? DL_READ_ONLY : 0) | (is_copy ? DL_IS_COPIED : 0);
    self->versioned = (dl_versioned){1, 0, self, delete_versioned, flags, tensor};

    PyObject *capsule = is_versioned
                            ? PyCapsule_New(&self->versioned, versioned_name, drop_unused_capsule)
                            : PyCapsule_New(&self->plain, plain_name, drop_unused_capsule);
    if (capsule)
        PyCapsule_SetContext(capsule, self);
    else
        end_export(self);
    return capsule;
}

static gm_context *parse_target(PyObject *pair, gm_context *own)
{
    int type, index;
    if (pair == Py_None)
        return own;
    if (!PyArg_Parse(pair, "(ii)", &type, &index))
        return nullptr;
    if (type == device_type_of(own->device) && index == own->device->index)
        return own;
    PyObject *device = gmpy_call_hook("dlpack_device", "(ii)", type, index);
    gm_context *context = device ? gmpy_parse_device(device) : nullptr;
    Py_XDECREF(device);
    return context;
}

static int parse_stream(void **out, PyObject *given, const gm_device *device)
{
    enum { UNORDERED = -1, LEGACY = 1 };
    Py_ssize_t stream = given == Py_None ? UNORDERED : PyNumber_AsSsize_t(given, PyExc_ValueError);
    *out = stream > LEGACY ? (void *)stream : nullptr;
    if (stream == UNORDERED || (stream > 0 && device->ops->order_streams))
        return PyErr_Occurred() ? -1 : 0;
    PyErr_Format(PyExc_ValueError, "the stream %R is not valid on %s", given, device->label);
    return -1;
}

static const char *obstacle_to_sharing(const gmpy_matrix *matrix, bool is_versioned)
{
    if (matrix->is_readonly && !is_versioned)
        return "a read-only matrix needs DLPack 1.0, which can say so; pass max_version";
    const gm_layout *layout = &matrix->array.layout;
    for (int axis = 0; axis < layout->ndim; axis++)
        if (layout->strides[axis] < 0 &&
            gm_array_context(&matrix->array)->device->ops->order_streams)
            return "GPU libraries cannot take negative strides; export a copy instead";
    return nullptr;
}

static PyObject *copy_to(PyObject *matrix, gm_context *target)
{
    if (!target->runs_kernels)
        return gmpy_adopt_result(target, gmpy_download(gmpy_array(matrix)));
    return gmpy_construct(matrix, Py_None, target->host_object, nullptr);
}

/* By hand, since the general parser would take as long as the rest of an export. */
static int parse_keywords(PyObject *out[4], PyObject *const *values, Py_ssize_t count,
                          PyObject *names)
{
    static const char *const known[] = {"stream", "max_version", "dl_device", "copy"};
    for (Py_ssize_t i = 0; !count && names && i < PyTuple_Size(names); i++) {
        int at = 0;
        while (at < GM_COUNT(known) &&
               PyUnicode_CompareWithASCIIString(PyTuple_GetItem(names, i), known[at]))
            at++;
        if (at < GM_COUNT(known))
            out[at] = values[i];
        else
            count = 1;
    }
    if (count)
        PyErr_SetString(
            PyExc_TypeError,
            "__dlpack__() takes only the keywords stream, max_version, dl_device and copy");
    return count ? -1 : 0;
}

static PyObject *matrix_dlpack(PyObject *self, PyObject *const *values, Py_ssize_t count,
                               PyObject *names)
{
    PyObject *given[] = {Py_None, Py_None, Py_None, Py_None};
    if (parse_keywords(given, values, count, names))
        return nullptr;
    PyObject *stream_argument = given[0], *version = given[1], *pair = given[2], *copy = given[3];
    int major = 0, minor;
    void *stream;
    if (version != Py_None && !PyArg_Parse(version, "(ii)", &major, &minor))
        return nullptr;
    gm_context *own = gmpy_context(self), *target = parse_target(pair, own);
    int is_copy =
        copy == Py_None ? target != own || ((gmpy_matrix *)self)->is_scalar : PyObject_IsTrue(copy);
    if (!target || is_copy < 0 || parse_stream(&stream, stream_argument, target->device))
        return nullptr;
    if (!is_copy && target != own)
        return PyErr_Format(PyExc_BufferError,
                            "a matrix on %s cannot be shared on %s without a copy",
                            own->device->label, target->device->label);
    const char *obstacle = is_copy ? nullptr : obstacle_to_sharing((gmpy_matrix *)self, major >= 1);
    if (obstacle)
        return PyErr_Format(PyExc_BufferError, "%s", obstacle);
    PyObject *matrix = is_copy ? copy_to(self, target) : Py_NewRef(self);
    PyObject *capsule = matrix ? capsule_of(matrix, stream, major >= 1, is_copy) : nullptr;
    Py_XDECREF(matrix);
    return capsule;
}

static PyObject *matrix_dlpack_device(PyObject *self, PyObject *unused)
{
    const gm_device *device = gmpy_context(self)->device;
    return Py_BuildValue("ii", device_type_of(device), device->index);
}

PyMethodDef gmpy_dlpack_methods[] = {
    {"__dlpack__", (PyCFunction)(void (*)())matrix_dlpack, METH_FASTCALL | METH_KEYWORDS,
     "__dlpack__($self, /, *, stream=None, max_version=None, dl_device=None, copy=None)\n--\n\n"
     "A DLPack capsule that shares this matrix."},
    {"__dlpack_device__", matrix_dlpack_device, METH_NOARGS,
     "__dlpack_device__($self, /)\n--\n\nDLPack's type and number for this matrix's device."},
    {},
};

/* ---- import */

static const char *describe_tensor(gmpy_loan *out, const dl_tensor *tensor)
{
    const gm_device *device = out->context->device;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a valid capsule holds a tensor
    int type = tensor->device_type == DL_CUDA_HOST ? DL_CPU : tensor->device_type;
    if (type != device_type_of(device) || type == DL_OPENCL ||
        (type == DL_CUDA && tensor->device_index != device->index))
        return "is not on the device that its producer named";
    if (tensor->ndim < 0 || tensor->ndim > GM_MAX_DIMS)
        return "has more than 16 dimensions";
    if (tensor->ndim && !tensor->shape)
        return "has no shape";
    for (out->dtype = 0; code_of(out->dtype) != tensor->code ||
                         8 * gm_itemsize(out->dtype) != tensor->bits || tensor->lanes != 1;)
        if (++out->dtype == GM_DTYPE_COUNT)
            return "has a type that gpumat lacks";
    int itemsize = gm_itemsize(out->dtype);
    out->layout.ndim = tensor->ndim;
    for (int axis = 0; axis < tensor->ndim; axis++)
        out->layout.shape[axis] = tensor->shape[axis];
    if (gm_layout_check_shape(&out->layout, itemsize))
        return "has an impossible shape";
    gm_order order = gm_order_c();
    gm_layout_pack(&out->layout, itemsize, &order);
    for (int axis = 0; tensor->strides && axis < tensor->ndim; axis++)
        if (ckd_mul(&out->layout.strides[axis], tensor->strides[axis], itemsize))
            return "has impossible strides";
    out->address = (char *)((uintptr_t)tensor->data + tensor->offset);
    return gmpy_loan_problem(out);
}

static void repay_plain(void *tensor)
{
    if (((dl_plain *)tensor)->deleter)
        ((dl_plain *)tensor)->deleter(tensor);
}

static void repay_versioned(void *tensor)
{
    if (((dl_versioned *)tensor)->deleter)
        ((dl_versioned *)tensor)->deleter(tensor);
}

static PyObject *import_capsule(PyObject *module, PyObject *arguments)
{
    PyObject *capsule, *device;
    gmpy_loan offer;
    if (!PyArg_ParseTuple(arguments, "OO", &capsule, &device) ||
        !(offer.context = gmpy_parse_device(device)))
        return nullptr;
    bool is_versioned = PyCapsule_IsValid(capsule, versioned_name);
    void *managed = PyCapsule_GetPointer(capsule, is_versioned ? versioned_name : plain_name);
    if (!managed)
        return nullptr;
    const dl_versioned *versioned = managed;
    const char *problem = !is_versioned ? describe_tensor(&offer, &((dl_plain *)managed)->tensor)
                          : versioned->major == 1 ? describe_tensor(&offer, &versioned->tensor)
                                                  : "is of another major version";
    if (problem)
        return PyErr_Format(PyExc_BufferError, "the DLPack tensor %s", problem);
    offer.is_readonly = is_versioned && versioned->flags & DL_READ_ONLY;
    PyCapsule_SetName(capsule, is_versioned ? "used_dltensor_versioned" : "used_dltensor");
    return gmpy_borrow(&offer, is_versioned ? repay_versioned : repay_plain, managed);
}

PyMethodDef gmpy_dlpack_functions[] = {
    {"_import_capsule", import_capsule, METH_VARARGS,
     "_import_capsule(capsule, device, /)\n--\n\nA matrix over another library's memory."},
    {},
};
