/* The Kernel type: the launch of a parallel for-loop. gpumat/_kernel.py supplies its source. */
#include "python/signature.h"

#include <structmember.h>

#include "array/evaluate.h"

typedef struct variant {
    gm_dtype variables[GMPY_MAX_VARIABLES];
    const gm_custom_source *source;
    struct variant *next;
} variant;

typedef struct {
    PyObject_HEAD
    gmpy_signature signature;
    PyObject *definition;
    int ndim, checks, is_serial;
    variant *variants;
} kernel_object;

/* One text has one address, so a kernel that is defined again finds its compiled code. */
static const gm_custom_source *intern(PyObject *texts)
{
    static PyObject *known;
    if (!known && !(known = PyDict_New()))
        return nullptr;
    PyObject *found = PyDict_GetItem(known, texts);
    if (!found) {
        gm_custom_source source;
        if (!PyArg_ParseTuple(texts, "sss", &source.label, &source.head, &source.tail) ||
            !(found = PyBytes_FromStringAndSize((char *)&source, sizeof source)))
            return nullptr;
        int failed = PyDict_SetItem(known, texts, found);
        Py_DECREF(found);
        if (failed)
            return nullptr;
    }
    return (void *)PyBytes_AsString(found);
}

static const gm_custom_source *find_source(kernel_object *self, const gmpy_call *call)
{
    for (const variant *known = self->variants; known; known = known->next)
        if (!memcmp(known->variables, call->variables, sizeof known->variables))
            return known->source;
    int count = 0;
    while (count < GMPY_MAX_VARIABLES && call->variables[count] != GM_DTYPE_COUNT)
        count++;
    PyObject *dtypes = PyTuple_New(count);
    for (int i = 0; dtypes && i < count; i++)
        PyTuple_SetItem(dtypes, i, Py_NewRef((PyObject *)gmpy.descrs[call->variables[i]]));
    PyObject *texts = PyObject_CallMethod(self->definition, "specialize", "(N)", dtypes);
    const gm_custom_source *source = texts ? intern(texts) : nullptr;
    Py_XDECREF(texts);
    variant *made = source ? PyMem_Malloc(sizeof *made) : nullptr;
    if (made) {
        *made = (variant){.source = source, .next = self->variants};
        memcpy(made->variables, call->variables, sizeof made->variables);
        self->variants = made;
    }
    return source;
}

static int parse_over(gm_layout *over, const kernel_object *self, const gmpy_call *call,
                      PyObject *keywords)
{
    PyObject *name = self->signature.name, *key, *given = Py_None;
    for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, &key, &given);) {
        if (PyUnicode_CompareWithASCIIString(key, "over")) {
            PyErr_Format(PyExc_TypeError, "%U takes no keyword but over=, and got %R", name, key);
            return -1;
        }
    }
    if (given != Py_None) {
        if (gmpy_parse_shape(over, given) || gmpy_check(gm_layout_check_shape(over, 1)))
            return -1;
        if (over->ndim == self->ndim)
            return 0;
        PyErr_Format(PyExc_ValueError, "%U has %d index(es), but over=%R", name, self->ndim, given);
        return -1;
    }
    for (int i = 0; i < call->count; i++) {
        if (!call->arguments[i].is_written)
            continue;
        *over = call->arguments[i].array->layout;
        if (over->ndim == self->ndim)
            return 0;
        break;
    }
    PyErr_Format(PyExc_TypeError,
                 "%U needs over=, since its first destination does not have %d dimension(s)", name,
                 self->ndim);
    return -1;
}

/* A const argument holds what it held at the call, whatever the kernel writes. */
static int separate_inputs(gmpy_call *call)
{
    for (int i = 0; i < call->count; i++) {
        gm_argument *input = &call->arguments[i];
        for (int j = 0; input->array && !input->is_written && j < call->count; j++) {
            if (!call->arguments[j].is_written ||
                !gm_array_may_overlap(input->array, call->arguments[j].array))
                continue;
            PyObject *copy = gmpy_copy(input->array, input->array->dtype, nullptr);
            if (!copy)
                return -1;
            Py_DECREF(call->matrices[i]);
            call->matrices[i] = copy;
            input->array = gmpy_array(copy);
            break;
        }
    }
    return 0;
}

static int run(kernel_object *self, gmpy_call *call, const gm_layout *over, int count)
{
    const gm_custom_source *source = find_source(self, call);
    if (!source)
        return -1;
    if (!GMPY_RUN(call->context, gm_custom_loop(call->context, source, over, self->is_serial,
                                                call->arguments, count)))
        return 0;
    if (PyErr_ExceptionMatches(gmpy.compile_error)) {
        PyObject *type, *log, *traceback;
        PyErr_Fetch(&type, &log, &traceback);
        Py_XDECREF(PyObject_CallMethod(self->definition, "raise_compile_error", "(O)", log));
        Py_XDECREF(type);
        Py_XDECREF(log);
        Py_XDECREF(traceback);
    }
    return -1;
}

/* The report of a fault travels as one more matrix. */
static int run_checked(kernel_object *self, gmpy_call *call, const gm_layout *over)
{
    PyObject *report =
        PyObject_CallMethod(self->definition, "blank_report", "(O)", call->context->host_object);
    if (!report)
        return -1;
    call->arguments[call->count] = (gm_argument){gmpy_array(report), true};
    PyObject *done = run(self, call, over, call->count + 1)
                         ? nullptr
                         : PyObject_CallMethod(self->definition, "raise_any_fault", "(O)", report);
    Py_DECREF(report);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

static PyObject *kernel_call(PyObject *object, PyObject *arguments, PyObject *keywords)
{
    kernel_object *self = (kernel_object *)object;
    gmpy_call call;
    gm_layout over;
    bool failed =
        gmpy_call_open(&call, &self->signature, arguments, nullptr) ||
        parse_over(&over, self, &call, keywords) || separate_inputs(&call) ||
        (self->checks ? run_checked(self, &call, &over) : run(self, &call, &over, call.count));
    return gmpy_call_close(&call, -failed);
}

static int check_room(const kernel_object *self)
{
    int matrices = self->checks, words = 1 + 3 * self->checks + (int)sizeof(gm_custom_head) / 8;
    for (int i = 0; i < self->signature.count; i++) {
        const gmpy_parameter *parameter = &self->signature.parameters[i];
        matrices += parameter->rank > 0;
        words += parameter->rank ? 1 + 2 * parameter->rank
                 : !parameter->is_typed || parameter->dtype == GM_COMPLEX128 ? 2
                                                                             : 1;
    }
    if (matrices <= GM_MAX_HANDLES && 8 * (words + matrices) <= GM_MAX_ARGUMENT_BYTES)
        return 0;
    PyErr_Format(
        PyExc_ValueError,
        "%U has too many parameters: %d matrices and %d bytes, where the limits are %d and %d",
        self->signature.name, matrices, 8 * (words + matrices), GM_MAX_HANDLES,
        GM_MAX_ARGUMENT_BYTES);
    return -1;
}

static void kernel_dealloc(PyObject *object)
{
    kernel_object *self = (kernel_object *)object;
    PyObject *type = (PyObject *)Py_TYPE(object);
    gmpy_signature_close(&self->signature);
    Py_DECREF(self->definition);
    for (variant *known; (known = self->variants); PyMem_Free(known))
        self->variants = known->next;
    PyObject_Free(object);
    Py_DECREF(type);
}

static PyTypeObject *kernel_type;

static PyObject *make_kernel(PyObject *module, PyObject *arguments)
{
    PyObject *definition, *description;
    int ndim, checks, is_serial;
    if (!PyArg_ParseTuple(arguments, "OOipp", &definition, &description, &ndim, &checks,
                          &is_serial))
        return nullptr;
    kernel_object *self = PyObject_New(kernel_object, kernel_type);
    if (!self)
        return nullptr;
    self->definition = Py_NewRef(definition);
    self->ndim = ndim;
    self->checks = checks;
    self->is_serial = is_serial;
    self->variants = nullptr;
    if (gmpy_signature_open(&self->signature, description) || check_room(self))
        Py_CLEAR(self);
    return (PyObject *)self;
}

int gmpy_kernel_init(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"_make_kernel", make_kernel, METH_VARARGS,
         "_make_kernel(definition, signature, ndim, checks, is_serial, /)\n--\n\nA Kernel."},
        {}};
    static PyMemberDef members[] = {
        {"_definition", T_OBJECT, offsetof(kernel_object, definition), READONLY, nullptr}, {}};
    PyType_Slot slots[] = {
        {Py_tp_doc,
         "A parallel for-loop, from gpumat.kernel(). Call it as kernel(*args, over=None)."},
        {Py_tp_call, (void *)kernel_call},
        {Py_tp_dealloc, (void *)kernel_dealloc},
        {Py_tp_members, members},
        {0, nullptr}};
    PyType_Spec spec = {"gpumat.Kernel", sizeof(kernel_object), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    if (!(kernel_type = (PyTypeObject *)PyType_FromSpec(&spec)) ||
        PyModule_AddType(module, kernel_type) < 0)
        return -1;
    return PyModule_AddFunctions(module, functions);
}
