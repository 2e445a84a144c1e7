/* The Device type, and each thread's current device. */
#include "python/binding.h"

#include "array/evaluate.h"

typedef struct {
    PyObject_HEAD
    gm_context *context;
    PyObject *kind;
} device_object;

enum { DEEPEST_NESTING = 64 };

static thread_local gm_context *entered[DEEPEST_NESTING];
static thread_local int depth;
static gm_context *default_context;

static gm_context *context_of(PyObject *device)
{
    return ((device_object *)device)->context;
}

gm_context *gmpy_parse_device(PyObject *argument)
{
    bool is_current = !argument || argument == Py_None;
    if (is_current && (depth || default_context))
        return depth ? entered[depth - 1] : default_context;
    if (!is_current && Py_TYPE(argument) == gmpy.device_type)
        return context_of(argument);

    PyObject *device = gmpy_call_hook("find_device", "(O)", is_current ? Py_None : argument);
    if (!device)
        return nullptr;
    gm_context *context = context_of(device);
    Py_DECREF(device);
    if (is_current)
        default_context = context;
    return context;
}

static PyObject *device_str(PyObject *self)
{
    return PyUnicode_FromString(context_of(self)->device->label);
}

static PyObject *device_repr(PyObject *self)
{
    return PyUnicode_FromFormat("gpumat.device('%s')", context_of(self)->device->label);
}

int gmpy_enter_device(gm_context *context)
{
    if (depth == DEEPEST_NESTING) {
        PyErr_Format(PyExc_RecursionError, "devices are nested %d deep", depth);
        return -1;
    }
    entered[depth++] = context;
    return 0;
}

void gmpy_exit_device()
{
    depth -= depth > 0;
}

static PyObject *device_enter(PyObject *self, PyObject *unused)
{
    return gmpy_enter_device(context_of(self)) ? nullptr : Py_NewRef(self);
}

static PyObject *device_exit(PyObject *self, PyObject *exception)
{
    gmpy_exit_device();
    Py_RETURN_NONE;
}

static gm_status finish_all(gm_context *context)
{
    GM_TRY(gm_compute_all(context));
    return gm_context_wait(context);
}

static PyObject *device_synchronize(PyObject *self, PyObject *unused)
{
    gm_context *context = context_of(self);
    return GMPY_RUN(context, finish_all(context)) ? nullptr : Py_NewRef(Py_None);
}

static PyObject *device_release_memory(PyObject *self, PyObject *unused)
{
    gm_context *context = context_of(self);
    return GMPY_RUN(context, gm_context_release_memory(context)) ? nullptr : Py_NewRef(Py_None);
}

static gm_status set_limit(gm_context *context, int64_t limit)
{
    context->memory.limit = limit;
    return context->memory.used + context->memory.cached > limit ? gm_pool_trim(&context->memory)
                                                                 : GM_OK;
}

static PyObject *device_set_memory_limit(PyObject *self, PyObject *nbytes)
{
    gm_context *context = context_of(self);
    int64_t limit = nbytes == Py_None ? INT64_MAX : PyNumber_AsSsize_t(nbytes, nullptr);
    if (limit < 0)
        return PyErr_Occurred()
                   ? nullptr
                   : PyErr_Format(PyExc_ValueError, "the memory limit %R is negative", nbytes);
    return GMPY_RUN(context, set_limit(context, limit)) ? nullptr : Py_NewRef(Py_None);
}

static PyObject *device_set_poison(PyObject *self, PyObject *is_on)
{
    gm_pool *pool = &context_of(self)->memory;
    bool was_on = pool->poisons;
    pool->poisons = is_on == Py_True;
    return PyBool_FromLong(was_on);
}

static PyObject *device_fail_allocation(PyObject *self, PyObject *number)
{
    gm_pool *pool = &context_of(self)->memory;
    int64_t left = pool->failing;
    pool->failing = gm_max(PyLong_AsLongLong(number), 0);
    return PyErr_Occurred() ? nullptr : PyLong_FromLongLong(left);
}

static PyObject *device_read_profile(PyObject *self, PyObject *unused)
{
#define ACTIVITY_NAME(name) #name,
    static const char *const activities[] = {GM_ACTIVITIES(ACTIVITY_NAME)};
    gm_context *context = context_of(self);
    gm_text copy = {}; /* making objects can run code that adds rows */
    if (GMPY_RUN(context, gm_profile_read(&copy, context->device)))
        return nullptr;
    const gm_profile_row *rows = (void *)copy.data;
    int count = (int)(copy.length / sizeof *rows);
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        PyObject *row = Py_BuildValue("sNLdL", activities[rows[i].activity],
                                      PyUnicode_FromFormat("%s", rows[i].name), rows[i].count,
                                      rows[i].seconds, rows[i].nbytes);
        if (!row || PyList_SetItem(list, i, row))
            Py_CLEAR(list);
    }
    gm_text_release(&copy);
    return list;
}

static PyTypeObject *memory_info_type;

static PyObject *device_memory_info(PyObject *self, PyObject *unused)
{
    gm_context *context = context_of(self);
    const gm_pool *pool = &context->memory;
    int64_t free_bytes, total_bytes;
    if (GMPY_RUN(context, context->device->ops->memory(context->device, &free_bytes, &total_bytes)))
        return nullptr;
    int64_t values[] = {pool->used, pool->cached,
                        gm_clamp(pool->limit - pool->used - pool->cached, 0, free_bytes),
                        total_bytes};
    return PyObject_CallFunction((PyObject *)memory_info_type, "(N)",
                                 gmpy_tuple_of(values, GM_COUNT(values)));
}

static PyObject *device_text(PyObject *self, void *offset)
{
    return PyUnicode_FromFormat("%s", (char *)context_of(self)->device + (size_t)offset);
}

static PyObject *device_flag(PyObject *self, void *offset)
{
    return PyBool_FromLong(*(bool *)((char *)context_of(self)->device + (size_t)offset));
}

static PyObject *device_kind(PyObject *self, void *unused)
{
    return Py_NewRef(((device_object *)self)->kind);
}

static PyMethodDef methods[] = {
    {"__enter__", device_enter, METH_NOARGS,
     "__enter__($self, /)\n--\n\nMake this the thread's current device."},
    {"__exit__", device_exit, METH_VARARGS,
     "__exit__($self, /, *args)\n--\n\nRestore the device that was current before."},
    {"synchronize", device_synchronize, METH_NOARGS,
     "synchronize($self, /)\n--\n\nCompute everything that is pending here, and wait for it."},
    {"memory_info", device_memory_info, METH_NOARGS,
     "memory_info($self, /)\n--\n\nThe bytes used, cached, free and in all."},
    {"release_memory", device_release_memory, METH_NOARGS,
     "release_memory($self, /)\n--\n\nGive cached memory back to the device and the system."},
    {"set_memory_limit", device_set_memory_limit, METH_O,
     "set_memory_limit($self, nbytes, /)\n--\n\nCap the memory that gpumat holds here. None lifts "
     "the cap."},
    {"_read_profile", device_read_profile, METH_NOARGS,
     "_read_profile($self, /)\n--\n\nThe kind, name, count, seconds and bytes of all that was "
     "profiled here."},
    {"_fail_allocation", device_fail_allocation, METH_O,
     "_fail_allocation($self, n, /)\n--\n\nMake the nth allocation from now fail, or with 0 none. "
     "Returns what was left of the count before."},
    {"_set_poison", device_set_poison, METH_O,
     "_set_poison($self, is_on, /)\n--\n\nSet all bits of new memory, padding included. Returns "
     "the setting before."},
    {},
};

#define FIELD(name) ((void *)offsetof(gm_device, name))

static PyGetSetDef attributes[] = {
    {"kind", device_kind, nullptr, "'cuda', 'opencl' or 'cpu'.", nullptr},
    {"model", device_text, nullptr, "The maker's name for the device.", FIELD(model)},
    {"driver", device_text, nullptr, "The version of its driver.", FIELD(driver)},
    {"is_gpu", device_flag, nullptr, "False for cpu, and for an OpenCL platform on the CPU.",
     FIELD(is_gpu)},
    {"has_float64", device_flag, nullptr, "Whether it can hold float64 and complex128.",
     FIELD(has_float64)},
    {},
};

static PyObject *count_devices(PyObject *module, PyObject *arguments)
{
    const char *kind;
    int count;
    if (!PyArg_ParseTuple(arguments, "s", &kind) || gmpy_check(gm_device_count(&count, kind)))
        return nullptr;
    return PyLong_FromLong(count);
}

static PyObject *open_device(PyObject *module, PyObject *arguments)
{
    const char *kind;
    int index;
    gm_context *context;
    if (!PyArg_ParseTuple(arguments, "si", &kind, &index) ||
        gmpy_check(gm_context_open(&context, kind, index)))
        return nullptr;
    PyObject *name = PyUnicode_InternFromString(kind);
    device_object *device = name ? PyObject_New(device_object, gmpy.device_type) : nullptr;
    if (!device) {
        Py_XDECREF(name);
        return nullptr;
    }
    device->context = context;
    device->kind = name;
    context->host_object = Py_NewRef((PyObject *)device);
    return (PyObject *)device;
}

static PyObject *device(PyObject *module, PyObject *arguments)
{
    PyObject *name = nullptr;
    gm_context *context =
        PyArg_UnpackTuple(arguments, "device", 0, 1, &name) ? gmpy_parse_device(name) : nullptr;
    return context ? Py_NewRef(context->host_object) : nullptr;
}

/* Gives None for lists deeper than any operand, which may hold themselves, and else null if there
 * is no matrix. */
static PyObject *first_matrix(PyObject *object, int levels)
{
    PyObject *found = gmpy_is_matrix(object) ? object : levels ? nullptr : Py_None, *item;
    bool is_list = PyList_Check(object);
    if (is_list || PyTuple_Check(object)) {
        Py_ssize_t count = is_list ? PyList_Size(object) : PyTuple_Size(object);
        for (Py_ssize_t i = 0; !found && i < count; i++)
            found = first_matrix(is_list ? PyList_GetItem(object, i) : PyTuple_GetItem(object, i),
                                 levels - 1);
    } else if (PyDict_Check(object)) {
        for (Py_ssize_t place = 0; !found && PyDict_Next(object, &place, nullptr, &item);)
            found = first_matrix(item, levels - 1);
    }
    return found;
}

static PyObject *first_device(PyObject *module, PyObject *values)
{
    PyObject *matrix = first_matrix(values, GM_MAX_DIMS + 4);
    return Py_NewRef(matrix && matrix != Py_None ? gmpy_context(matrix)->host_object : Py_None);
}

gm_context *gmpy_context_among(PyObject *values)
{
    PyObject *matrix = first_matrix(values, GM_MAX_DIMS + 4);
    return gmpy_common_context(&matrix, 1);
}

static PyObject *device_of(PyObject *module, PyObject *values)
{
    gm_context *context = gmpy_context_among(values);
    return context ? Py_NewRef(context->host_object) : nullptr;
}

static PyMethodDef functions[] = {
    {"_first_device", first_device, METH_VARARGS,
     "_first_device(*values)\n--\n\nThe device of the first matrix among the values or in their "
     "lists, tuples and dicts, or None."},
    {"_device_of", device_of, METH_VARARGS,
     "_device_of(*values)\n--\n\nThe same, or else the current device."},
    {"_count_devices", count_devices, METH_VARARGS,
     "_count_devices(kind, /)\n--\n\nStart a driver, and count its devices."},
    {"_open_device", open_device, METH_VARARGS,
     "_open_device(kind, index, /)\n--\n\nOpen a device that is not yet open."},
    {"device", device, METH_VARARGS,
     "device(name=None, /)\n--\n\nThe device of that name, such as 'cuda', 'cuda:1', 'opencl' or "
     "'cpu', or else the current one.\n\n"
     "Use it in a with statement to make it this thread's current device."},
    {},
};

int gmpy_device_init(PyObject *module)
{
    static PyStructSequence_Field fields[] = {
        {"used", "bytes in live matrices"},
        {"cached", "bytes kept for reuse"},
        {"free", "bytes that the device could still give, within the limit"},
        {"total", "bytes that the device has"},
        {}};
    static PyStructSequence_Desc description = {"gpumat.MemoryInfo", "A device's memory.", fields,
                                                GM_COUNT(fields) - 1};
    PyType_Slot slots[] = {
        {Py_tp_doc, "A place where matrices live. Get one from gpumat.device()."},
        {Py_tp_str, (void *)device_str},
        {Py_tp_repr, (void *)device_repr},
        {Py_tp_methods, methods},
        {Py_tp_getset, attributes},
        {0, nullptr}};
    PyType_Spec spec = {"gpumat.Device", sizeof(device_object), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    if (!(gmpy.device_type = (PyTypeObject *)PyType_FromSpec(&spec)) ||
        PyModule_AddType(module, gmpy.device_type) < 0 ||
        !(memory_info_type = PyStructSequence_NewType(&description)) ||
        PyModule_AddType(module, memory_info_type) < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
