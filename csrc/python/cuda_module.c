/* Compiling, loading and launching complete CUDA C, for gpumat/cuda.py. */
#include "python/signature.h"

#include "jit/build.h"

enum { MAX_STRINGS = 1024 };

static gm_context *parse_cuda_device(PyObject *device)
{
    gm_context *context = gmpy_parse_device(device);
    if (!context || context->device->ops->load_module)
        return context;
    PyErr_Format(PyExc_ValueError,
                 "CUDA C runs only on cuda, not on %s; gpumat.kernel() runs on any device",
                 context->device->label);
    return nullptr;
}

static int parse_strings(const char *out[MAX_STRINGS + 1], PyObject *tuple)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count > MAX_STRINGS) {
        PyErr_Format(PyExc_ValueError, "a module can have %d kernels, and as many options",
                     MAX_STRINGS / 2);
        return -1;
    }
    out[count] = nullptr;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "s", &out[i]))
            return -1;
    return 0;
}

static PyObject *compile_module(PyObject *module, PyObject *arguments)
{
    PyObject *device, *given[2];
    const char *options[MAX_STRINGS + 1], *names[MAX_STRINGS + 1];
    gm_unit unit = {.options = options, .names = names};
    gm_context *context;
    if (!PyArg_ParseTuple(arguments, "OsO!O!", &device, &unit.text, &PyTuple_Type, &given[0],
                          &PyTuple_Type, &given[1]) ||
        parse_strings(options, given[0]) || parse_strings(names, given[1]) ||
        !(context = parse_cuda_device(device)))
        return nullptr;
    gm_text binary = {};
    PyObject *bytes = GMPY_RUN(context, gm_build_module(&binary, context->device, &unit))
                          ? nullptr
                          : PyBytes_FromStringAndSize(binary.data, (Py_ssize_t)binary.length);
    gm_text_release(&binary);
    return bytes;
}

static PyObject *load_module(PyObject *module, PyObject *arguments)
{
    PyObject *device, *image;
    gm_context *context;
    void *loaded;
    if (!PyArg_ParseTuple(arguments, "OS", &device, &image) ||
        !(context = parse_cuda_device(device)) ||
        GMPY_RUN(context, context->device->ops->load_module(context->device, &loaded,
                                                            PyBytes_AsString(image))))
        return nullptr;
    return PyCapsule_New(loaded, "module", nullptr);
}

typedef struct {
    gmpy_signature signature;
    gm_context *context;
    gm_kernel kernel;
} function;

static PyObject *find_function(PyObject *module, PyObject *arguments)
{
    PyObject *device, *capsule, *description;
    const char *symbol;
    function found = {};
    void *loaded;
    if (!PyArg_ParseTuple(arguments, "OOsO", &device, &capsule, &symbol, &description) ||
        !(found.context = parse_cuda_device(device)) ||
        !(loaded = PyCapsule_GetPointer(capsule, "module")))
        return nullptr;
    gm_device *gpu = found.context->device;
    /* Like its module, a function lasts as long as the process. Profiles keep its name. */
    function *kept = nullptr;
    if (gmpy_signature_open(&found.signature, description) ||
        GMPY_RUN(found.context, gpu->ops->find_function(gpu, &found.kernel, loaded, symbol)) ||
        !(kept = PyMem_Malloc(sizeof *kept))) {
        gmpy_signature_close(&found.signature);
        return PyErr_Occurred() ? nullptr : PyErr_NoMemory();
    }
    *kept = found;
    return PyCapsule_New(kept, "function", nullptr);
}

static PyObject *launch_function(PyObject *module, PyObject *arguments)
{
    PyObject *capsule, *values;
    gm_grid grid;
    const function *self;
    if (!PyArg_ParseTuple(arguments, "OO!(III)(III)I", &capsule, &PyTuple_Type, &values,
                          &grid.groups[0], &grid.groups[1], &grid.groups[2], &grid.threads[0],
                          &grid.threads[1], &grid.threads[2], &grid.shared_bytes) ||
        !(self = PyCapsule_GetPointer(capsule, "function")))
        return nullptr;
    const char *label = PyUnicode_AsUTF8AndSize(self->signature.name, nullptr);
    gmpy_call call;
    bool failed = gmpy_call_open(&call, &self->signature, values, self->context) ||
                  (grid.groups[0] && grid.groups[1] && grid.groups[2] &&
                   GMPY_RUN(self->context, gm_custom_launch(self->context, &self->kernel, label,
                                                            &grid, call.arguments, call.count)));
    return gmpy_call_close(&call, -failed);
}

static PyObject *unpad(PyObject *module, PyObject *arguments)
{
    PyObject *matrix;
    if (!PyArg_ParseTuple(arguments, "O!", gmpy.matrix_type, &matrix) ||
        GMPY_RUN(gmpy_context(matrix), gm_array_unpad(gmpy_array(matrix))))
        return nullptr;
    return Py_NewRef(matrix);
}

PyMethodDef gmpy_cuda_module_functions[] = {
    {"_compile_module", compile_module, METH_VARARGS,
     "_compile_module(device, source, options, names, /)\n--\n\nA line with the symbol of each "
     "name, a NUL, and the image."},
    {"_load_module", load_module, METH_VARARGS,
     "_load_module(device, image, /)\n--\n\nLoad an image, for good."},
    {"_find_function", find_function, METH_VARARGS,
     "_find_function(device, module, symbol, signature, /)\n--\n\nA kernel of a loaded module."},
    {"_launch_function", launch_function, METH_VARARGS,
     "_launch_function(function, arguments, grid, block, shared, /)\n--\n\nLaunch it."},
    {"_unpad", unpad, METH_VARARGS,
     "_unpad(a, /)\n--\n\nRemove the padding of a's buffer, and return a."},
    {},
};
