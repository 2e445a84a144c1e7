/* Errors, the core's hooks into Python, and the functions that drive pending work. */
#include "python/binding.h"

#include "array/evaluate.h"
#include "array/plan.h"
#include "jit/build.h"
#include "jit/disk_cache.h"

int gmpy_raise(gm_status status)
{
    if (status == GM_ERR_HOST)
        return -1;
    PyObject *type = status == GM_ERR_VALUE     ? PyExc_ValueError
                     : status == GM_ERR_TYPE    ? PyExc_TypeError
                     : status == GM_ERR_INDEX   ? PyExc_IndexError
                     : status == GM_ERR_COMPILE ? gmpy.compile_error
                     : status == GM_ERR_MEMORY  ? PyExc_MemoryError
                                                : PyExc_RuntimeError;
    PyErr_Format(type, "%s", gm_message());
    return -1;
}

int gmpy_raise_axis_error(long axis, int ndim)
{
    PyObject *exceptions = PyImport_ImportModule("numpy.exceptions");
    PyObject *error =
        exceptions ? PyObject_CallMethod(exceptions, "AxisError", "li", axis, ndim) : nullptr;
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_XDECREF(exceptions);
    return -1;
}

PyObject *gmpy_call_hook(const char *name, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *hook = arguments ? PyMapping_GetItemString(gmpy.hooks, name) : nullptr;
    PyObject *result = hook ? PyObject_CallObject(hook, arguments) : nullptr;
    Py_XDECREF(hook);
    Py_XDECREF(arguments);
    return result;
}

static void *unlock()
{
    return PyEval_SaveThread();
}

static void relock(void *token)
{
    PyEval_RestoreThread(token);
}

/* Only Python's own handler is served early. Any other may use gpumat, so it runs after the call.
 */
static gm_status check_interrupt()
{
    PyGILState_STATE state = PyGILState_Ensure();
    gm_status status = GM_OK;
    if (!PyErr_Occurred() && PyOS_InterruptOccurred()) {
        PyObject *ignored = gmpy_call_hook("interrupt", "()");
        if (ignored)
            PyErr_SetInterrupt();
        else
            status = GM_ERR_HOST;
        Py_XDECREF(ignored);
    }
    PyGILState_Release(state);
    return status;
}

static gm_status find_library(char *path, int capacity, const char *name, int cuda_major)
{
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *found = gmpy_call_hook("find_library", "(si)", name, cuda_major), *bytes = nullptr;
    if (found && PyUnicode_FSConverter(found, (void *)&bytes))
        snprintf(path, (size_t)capacity, "%s", PyBytes_AsString(bytes));
    Py_XDECREF(found);
    Py_XDECREF(bytes);
    PyGILState_Release(state);
    return bytes ? GM_OK : GM_ERR_HOST;
}

static gm_status compile_c(gm_text *binary, const char *source)
{
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *built = gmpy_call_hook("compile_c", "(y)", source);
    char *room = built ? gm_text_extend(binary, (size_t)PyBytes_Size(built)) : nullptr;
    if (room)
        memcpy(room, PyBytes_AsString(built), binary->length);
    Py_XDECREF(built);
    PyGILState_Release(state);
    return room ? GM_OK : built ? gm_fail_host_memory() : GM_ERR_HOST;
}

static PyObject *set_cache_directory(PyObject *module, PyObject *path)
{
    PyObject *bytes;
    if (!PyUnicode_FSConverter(path, (void *)&bytes))
        return nullptr;
    gm_disk_cache_set_directory(PyBytes_AsString(bytes));
    Py_DECREF(bytes);
    Py_RETURN_NONE;
}

static PyTypeObject *stats_type;

static PyObject *stats(PyObject *module, PyObject *unused)
{
#define COUNTER_VALUE(name, meaning) gm_stats.name,
    const int64_t values[] = {GM_COUNTERS(COUNTER_VALUE)};
    return PyObject_CallFunction((PyObject *)stats_type, "(N)",
                                 gmpy_tuple_of(values, GM_COUNT(values)));
}

static PyObject *count_fallback(PyObject *module, PyObject *unused)
{
    gm_stats.fallbacks++;
    Py_RETURN_NONE;
}

static PyObject *set_profiling(PyObject *module, PyObject *is_on)
{
    gm_profilers += is_on == Py_True ? 1 : -1;
    Py_RETURN_NONE;
}

static PyObject *compute(PyObject *module, PyObject *object)
{
    if (gmpy_is_matrix(object)) {
        const gm_array *array = gmpy_array(object);
        if (!array->buffer->block && GMPY_RUN(gm_array_context(array), gm_begin_read(array)))
            return nullptr;
    } else if (PyTuple_Check(object) || PyList_Check(object)) {
        if (Py_EnterRecursiveCall(" in compute()"))
            return nullptr;
        bool failed = false;
        for (Py_ssize_t i = PySequence_Size(object) - 1; i >= 0 && !failed; i--) {
            PyObject *item = PySequence_GetItem(object, i),
                     *done = item ? compute(module, item) : nullptr;
            failed = !done;
            Py_XDECREF(item);
            Py_XDECREF(done);
        }
        Py_LeaveRecursiveCall();
        if (failed)
            return nullptr;
    }
    return Py_NewRef(object);
}

static gm_status describe(gm_text *text, const gm_array *array)
{
    GM_TRY(gm_array_check_alive(array));
    gm_plan_explain(text, array->buffer);
    return text->failed ? gm_fail_host_memory() : GM_OK;
}

static PyObject *explain(PyObject *module, PyObject *object)
{
    if (!gmpy_is_matrix(object))
        return PyErr_Format(PyExc_TypeError, "explain() needs a DeviceMatrix, not %R",
                            Py_TYPE(object));
    gm_text text = {};
    PyObject *result = nullptr;
    if (!GMPY_RUN(gmpy_context(object), describe(&text, gmpy_array(object))))
        result = text.length ? PyUnicode_FromStringAndSize(text.data, (Py_ssize_t)text.length - 1)
                             : PyUnicode_FromString("nothing to launch");
    gm_text_release(&text);
    return result;
}

static PyObject *edition(PyObject *module, PyObject *arguments)
{
    static uint64_t editions;
    PyObject *matrix;
    if (!PyArg_ParseTuple(arguments, "O!", gmpy.matrix_type, &matrix))
        return nullptr;
    const gm_array *array = gmpy_array(matrix);
    gm_buffer *buffer = array->buffer;
    if (buffer->is_shared || !buffer->context->runs_kernels)
        Py_RETURN_NONE;
    if (!buffer->edition)
        buffer->edition = ++editions;
    return Py_BuildValue("KLN", buffer->edition, array->layout.offset,
                         gmpy_tuple_of(array->layout.strides, array->layout.ndim));
}

static PyMethodDef functions[] = {
    {"_edition", edition, METH_VARARGS,
     "_edition(a, /)\n--\n\nA value that in this process names a's items, given its shape and "
     "dtype, until its buffer is written. None if writes cannot be seen: on cpu, or once shared."},
    {"_set_cache_directory", set_cache_directory, METH_O,
     "_set_cache_directory(path, /)\n--\n\nKeep compiled kernels in this existing directory."},
    {"stats", stats, METH_NOARGS,
     "stats()\n--\n\nCount the transfers, waits, launches, compiles and fallbacks of this "
     "process."},
    {"_count_fallback", count_fallback, METH_NOARGS,
     "_count_fallback()\n--\n\nAdd one to stats().fallbacks."},
    {"_set_profiling", set_profiling, METH_O,
     "_set_profiling(is_on, /)\n--\n\nBegin or end a stretch of profiling. These may nest."},
    {"compute", compute, METH_O,
     "compute(a, /)\n--\n\nStart the pending work of a matrix, or of those in a tuple or list, and "
     "return the argument.\n\nThis does not wait for the device."},
    {"explain", explain, METH_O,
     "explain(a, /)\n--\n\nDescribe the kernels that computing a would launch, and launch none."},
    {},
};

int gmpy_runtime_init(PyObject *module)
{
#define COUNTER_FIELD(name, meaning) {#name, meaning},
    static PyStructSequence_Field fields[] = {GM_COUNTERS(COUNTER_FIELD){}};
    static PyStructSequence_Desc description = {
        "gpumat.Stats", "What this process has done so far.", fields, GM_COUNT(fields) - 1};
    Py_AtExit(gm_build_wait_for_all);
    gm_host = (gm_host_hooks){unlock, relock, check_interrupt, find_library, compile_c};
    if (!(gmpy.compile_error = PyErr_NewExceptionWithDoc("gpumat.CompileError",
                                                         "A kernel's source does not compile.",
                                                         PyExc_RuntimeError, nullptr)) ||
        PyModule_AddObjectRef(module, "CompileError", gmpy.compile_error) < 0)
        return -1;
    if (!(stats_type = PyStructSequence_NewType(&description)) ||
        PyModule_AddType(module, stats_type) < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
