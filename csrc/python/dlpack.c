/* Sharing memory with other libraries, through DLPack 1.x capsules. */
#include "python/binding.h"

#include "array/evaluate.h"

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

static gm_status share(const gm_array *array, intptr_t stream)
{
    gm_device *device = gm_array_context(array)->device;
    GM_TRY(gm_array_share(array));
    if (device->ops->order_stream)
        return stream ? device->ops->order_stream(device, (void *)stream) : GM_OK;
    return gm_context_wait(gm_array_context(array));
}

static PyObject *export_capsule(PyObject *module, PyObject *arguments)
{
    PyObject *matrix;
    Py_ssize_t stream;
    int is_versioned, is_copy;
    if (!PyArg_ParseTuple(arguments, "O!npp", gmpy.matrix_type, &matrix, &stream, &is_versioned,
                          &is_copy))
        return NULL;
    const gm_array *array = gmpy_array(matrix);
    gm_device *device = gmpy_context(matrix)->device;
    if (GMPY_RUN(gmpy_context(matrix), share(array, stream)))
        return NULL;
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

static PyObject *dlpack_device(PyObject *module, PyObject *argument)
{
    const gm_context *context = gmpy_parse_device(argument);
    return context ? Py_BuildValue("ii", device_type_of(context->device), context->device->index)
                   : NULL;
}

/* ---- import */

typedef struct loan {
    struct loan *next;
    gm_context *context;
    dl_plain *plain;
    dl_versioned *versioned;
} loan;

void *gmpy_ended_loans;

/* The core may be in the middle of a call, so the lender's code has to wait until it is out. */
static void end_loan(void *ended)
{
    ((loan *)ended)->next = gmpy_ended_loans;
    gmpy_ended_loans = ended;
}

void gmpy_repay_loans(void)
{
    for (loan *ended; (ended = gmpy_ended_loans) && !ended->context->is_held;) {
        gmpy_ended_loans = ended->next;
        PyObject *type, *value, *traceback;
        PyErr_Fetch(&type, &value, &traceback);
        /* The lender may reuse the memory on any stream, so our work on it must be over. */
        if (!gm_context_enter(ended->context)) {
            if (ended->context->kernels.is_busy)
                gm_context_wait(ended->context);
            gm_context_leave(ended->context);
        }
        if (ended->plain && ended->plain->deleter)
            ended->plain->deleter(ended->plain);
        if (ended->versioned && ended->versioned->deleter)
            ended->versioned->deleter(ended->versioned);
        PyMem_Free(ended);
        PyErr_Restore(type, value, traceback);
    }
}

static const char *describe_tensor(gm_array *out, const dl_tensor *tensor, const gm_device *device)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a valid capsule holds a tensor
    int type = tensor->device_type == DL_CUDA_HOST ? DL_CPU : tensor->device_type;
    if (type != device_type_of(device) || type == DL_OPENCL ||
        (type == DL_CUDA && tensor->device_index != device->index))
        return "is not on the device that its producer named";
    if (tensor->ndim < 0 || tensor->ndim > GM_MAX_DIMS)
        return "has more than 16 dimensions";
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
        if (__builtin_mul_overflow(tensor->strides[axis], itemsize, &out->layout.strides[axis]))
            return "has impossible strides";
    /* Kernels tell alignment from the offset, so the handle is the address rounded down. */
    out->layout.offset = (int64_t)(((uintptr_t)tensor->data + tensor->offset) % 256);
    return type == DL_CUDA && out->layout.offset % itemsize ? "is not aligned to its items" : NULL;
}

static PyObject *import_capsule(PyObject *module, PyObject *arguments)
{
    PyObject *capsule, *device;
    gm_context *context =
        PyArg_ParseTuple(arguments, "OO", &capsule, &device) ? gmpy_parse_device(device) : NULL;
    if (!context)
        return NULL;
    loan taken = {.context = context};
    if (PyCapsule_IsValid(capsule, versioned_name))
        taken.versioned = PyCapsule_GetPointer(capsule, versioned_name);
    else if (!(taken.plain = PyCapsule_GetPointer(capsule, plain_name)))
        return NULL;
    const dl_tensor *tensor = taken.plain ? &taken.plain->tensor : &taken.versioned->tensor;
    gm_array array;
    const char *problem = taken.versioned && taken.versioned->major != 1
                              ? "is of a newer major version"
                              : describe_tensor(&array, tensor, context->device);
    if (problem)
        return PyErr_Format(PyExc_BufferError, "the DLPack tensor %s", problem);

    loan *kept = PyMem_Malloc(sizeof *kept);
    if (!kept)
        return PyErr_NoMemory();
    *kept = taken;
    gm_block *block;
    if (gmpy_check(gm_pool_borrow(&block, &context->memory,
                                  (char *)tensor->data + tensor->offset - array.layout.offset, 0,
                                  end_loan, kept))) {
        PyMem_Free(kept);
        return NULL;
    }
    PyCapsule_SetName(capsule, taken.plain ? "used_dltensor" : "used_dltensor_versioned");
    gm_layout layout = array.layout;
    PyObject *matrix = gmpy_check(gm_array_adopt(&array, context, array.dtype, &layout, block))
                           ? NULL
                           : gmpy_wrap(&array);
    if (matrix) {
        array.buffer->is_shared = ((gmpy_matrix *)matrix)->is_view = true;
        ((gmpy_matrix *)matrix)->is_readonly =
            taken.versioned && taken.versioned->flags & DL_READ_ONLY;
    }
    return matrix;
}

PyMethodDef gmpy_dlpack_functions[] = {
    {"_export_capsule", export_capsule, METH_VARARGS,
     "_export_capsule(a, stream, is_versioned, is_copy, /)\n--\n\nShare a matrix, making a stream "
     "other than 0 wait for it."},
    {"_import_capsule", import_capsule, METH_VARARGS,
     "_import_capsule(capsule, device, /)\n--\n\nA matrix over another library's memory."},
    {"_dlpack_device", dlpack_device, METH_O,
     "_dlpack_device(device, /)\n--\n\nDLPack's type and number for a device."},
    {0},
};
