/* Evaluating terms: in the core on a device that runs kernels, and through NumPy on cpu. */
#include "python/binding.h"

#include "array/evaluate.h"
#include "array/expression.h"
#include "base/pages.h"

void gmpy_layout_of(gm_layout *out, PyArrayObject *host)
{
    out->ndim = PyArray_NDIM(host);
    out->offset = 0;
    for (int axis = 0; axis < out->ndim; axis++) {
        out->shape[axis] = PyArray_DIM(host, axis);
        out->strides[axis] = PyArray_STRIDE(host, axis);
    }
}

static void release_block(PyObject *capsule)
{
    gm_block_release(PyCapsule_GetPointer(capsule, nullptr));
}

PyObject *gmpy_ndarray_at(void *first, gm_dtype dtype, const gm_layout *layout, int flags)
{
    return PyArray_NewFromDescr(
        &PyArray_Type, (PyArray_Descr *)Py_NewRef((PyObject *)gmpy.descrs[dtype]), layout->ndim,
        (const npy_intp *)layout->shape, (const npy_intp *)layout->strides, first, flags, nullptr);
}

PyObject *gmpy_ndarray_over(gm_block *block, gm_dtype dtype, const gm_layout *layout)
{
    PyObject *owner = block ? PyCapsule_New(block, nullptr, release_block) : nullptr;
    if (block && !owner) {
        gm_block_release(block);
        return nullptr;
    }
    PyObject *host = block ? gmpy_ndarray_at((char *)block->handle + layout->offset, dtype, layout,
                                             NPY_ARRAY_WRITEABLE)
                           : gmpy_ndarray_at(nullptr, dtype, layout, 0);
    if (!host)
        Py_XDECREF(owner);
    else if (owner && PyArray_SetBaseObject((PyArrayObject *)host, owner) < 0)
        Py_CLEAR(host);
    return host;
}

PyObject *gmpy_host_view(const gm_array *array)
{
    if (gmpy_check(gm_array_check_alive(array)))
        return nullptr;
    array->buffer->block->references++;
    return gmpy_ndarray_over(array->buffer->block, array->dtype, &array->layout);
}

static void give_back(void *host)
{
    Py_DECREF((PyObject *)host);
}

PyObject *gmpy_adopt(gm_context *context, PyArrayObject *host, bool is_ours)
{
    gm_dtype dtype;
    if (gmpy_parse_dtype(&dtype, (PyObject *)PyArray_DESCR(host)) ||
        gmpy_check_ndim(PyArray_NDIM(host)))
        return nullptr;
    PyArrayObject *native =
        (PyArrayObject *)(PyArray_ISNOTSWAPPED(host)
                              ? Py_NewRef((PyObject *)host)
                              : PyArray_FromArray(
                                    host,
                                    (PyArray_Descr *)Py_NewRef((PyObject *)gmpy.descrs[dtype]), 0));
    if (!native)
        return nullptr;
    gm_block *block;
    if (gmpy_check(gm_pool_borrow(&block, &context->memory, PyArray_DATA(native),
                                  is_ours ? PyArray_NBYTES(native) : 0, give_back, native))) {
        Py_DECREF(native);
        return nullptr;
    }
    gm_layout layout;
    gm_array array;
    gmpy_layout_of(&layout, native);
    PyObject *matrix = gmpy_check(gm_array_adopt(&array, context, dtype, &layout, block))
                           ? nullptr
                           : gmpy_wrap(&array);
    if (matrix) {
        ((gmpy_matrix *)matrix)->is_readonly = !PyArray_ISWRITEABLE(host);
        ((gmpy_matrix *)matrix)->is_view = !PyArray_CHKFLAGS(native, NPY_ARRAY_OWNDATA);
    }
    return matrix;
}

PyObject *gmpy_adopt_result(gm_context *context, PyObject *result)
{
    PyObject *host = result ? PyArray_FROM_O(result) : nullptr;
    PyObject *matrix = host ? gmpy_adopt(context, (PyArrayObject *)host, true) : nullptr;
    Py_XDECREF(host);
    Py_XDECREF(result);
    return matrix;
}

PyObject *gmpy_call_quietly(PyObject *call, PyObject *keywords)
{
    static PyObject *copy, *run;
    if (!run && (copy = PyObject_GetAttrString(gmpy.quiet, "copy")))
        run = PyUnicode_InternFromString("run");
    /* A copy, since only one thread at a time can be inside a Context. */
    PyObject *quiet = call && run ? PyObject_CallNoArgs(copy) : nullptr;
    PyObject *method = quiet ? PyObject_GetAttr(quiet, run) : nullptr;
    PyObject *result = method ? PyObject_Call(method, call, keywords) : nullptr;
    Py_XDECREF(method);
    Py_XDECREF(quiet);
    Py_XDECREF(call);
    return result;
}

static PyObject *on_host(const gm_term *, PyObject *out);

/* The type that a term has before its cast. */
static gm_dtype natural_dtype(const gm_term *term)
{
    return term->kind == GM_TERM_ARRAY  ? term->array->dtype
           : term->kind == GM_TERM_CALL ? term->result
                                        : term->dtype;
}

/* These both take over `value`, and pass null on. */
static PyObject *cast(PyObject *value, gm_dtype dtype)
{
    PyObject *method = value ? PyObject_GetAttrString(value, "astype") : nullptr;
    Py_XDECREF(value);
    return gmpy_call_quietly(Py_BuildValue("NO", method, gmpy.descrs[dtype]), nullptr);
}

static PyObject *copy_to(PyObject *out, PyObject *value, bool casts)
{
    if (!value || !out)
        return value;
    if (casts)
        return gmpy_call_quietly(Py_BuildValue("NONs", PyObject_GetAttrString(gmpy.numpy, "copyto"),
                                               out, value, "unsafe"),
                                 nullptr);
    int result = PyArray_CopyObject((PyArrayObject *)out, value);
    Py_DECREF(value);
    return result < 0 ? nullptr : Py_NewRef(Py_None);
}

/* A ufunc casts its operands piece by piece, if it is told which loop to use. */
static PyObject *loop_keywords(const gm_term *term)
{
    int count = gm_ops[term->op].inputs;
    PyObject *signature = PyTuple_New(count + 1);
    bool is_mixed =
        term->inputs[0]->dtype != term->inputs[count - 1]->dtype; /* NumPy finds those */
    for (int i = 0; signature && i <= count; i++) {
        PyObject *descr =
            (PyObject *)gmpy.descrs[i < count ? term->inputs[i]->dtype : term->result];
        PyTuple_SetItem(signature, i, Py_NewRef(i < count && is_mixed ? Py_None : descr));
    }
    return Py_BuildValue("{sNss}", "signature", signature, "casting", "unsafe");
}

static PyObject *call_numpy(const gm_term *term, PyObject *out)
{
    const gmpy_numpy_op *op = &gmpy_numpy_ops[term->op];
    bool is_simple = op->outputs == 1, takes_out = is_simple && out,
         casts = takes_out && term->result != term->dtype;
    int count = gm_ops[term->op].inputs;
    PyObject *call = PyTuple_New(1 + count);
    if (!call)
        return nullptr;
    PyTuple_SetItem(call, 0, Py_NewRef(op->ufunc));
    for (int i = 0; i < count; i++) {
        PyObject *input = on_host(term->inputs[i], nullptr);
        bool differs = natural_dtype(term->inputs[i]) != term->inputs[i]->dtype;
        if (differs && !is_simple)
            input = cast(input, term->inputs[i]->dtype);
        if (!input) {
            Py_DECREF(call);
            return nullptr;
        }
        casts |= differs && is_simple;
        PyTuple_SetItem(call, 1 + i, input);
    }

    PyObject *keywords = casts ? loop_keywords(term) : takes_out ? PyDict_New() : nullptr;
    if ((casts || takes_out) &&
        (!keywords || (takes_out && PyDict_SetItemString(keywords, "out", out) < 0)))
        Py_CLEAR(call);
    PyObject *value = gmpy_call_quietly(call, keywords);
    Py_XDECREF(keywords);
    if (value && op->outputs > 1) {
        PyObject *all = value;
        value = PySequence_GetItem(all, op->output);
        Py_DECREF(all);
    }
    return takes_out ? value : copy_to(out, value, term->result != term->dtype);
}

/* Writes the term to `out`, or without one returns it, not yet cast. */
static PyObject *on_host(const gm_term *term, PyObject *out)
{
    if (term->kind == GM_TERM_CALL)
        return call_numpy(term, out);
    if (term->kind == GM_TERM_ARRAY)
        return copy_to(out, gmpy_host_view(term->array), term->array->dtype != term->dtype);
    PyObject *scalar = gmpy_ndarray_over(nullptr, term->dtype, &(gm_layout){});
    if (scalar)
        memcpy(PyArray_DATA((PyArrayObject *)scalar), &term->scalar,
               (size_t)gm_itemsize(term->dtype));
    return copy_to(out, scalar, false);
}

/* On cpu, NumPy gives this warning itself. */
static int warn_of_lost_part(const gm_term *term)
{
    if (!gm_is_complex(natural_dtype(term)) || gm_is_complex(term->dtype) || term->dtype == GM_BOOL)
        return 0;
    PyObject *exceptions = PyImport_ImportModule("numpy.exceptions");
    PyObject *category =
        exceptions ? PyObject_GetAttrString(exceptions, "ComplexWarning") : nullptr;
    int result = category
                     ? PyErr_WarnEx(category,
                                    "Casting complex values to real discards the imaginary part", 1)
                     : -1;
    Py_XDECREF(category);
    Py_XDECREF(exceptions);
    return result;
}

int gmpy_assign(const gm_array *destination, const gm_term *term)
{
    gm_context *context = gm_array_context(destination);
    if (context->runs_kernels)
        return warn_of_lost_part(term) ? -1 : GMPY_RUN(context, gm_assign(destination, term));
    PyObject *out = gmpy_check(gm_term_check_assignment(term, destination))
                        ? nullptr
                        : gmpy_host_view(destination);
    PyObject *done = out ? on_host(term, out) : nullptr;
    Py_XDECREF(out);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

PyObject *gmpy_evaluate(gm_context *context, const gm_term *term, const gm_order *order)
{
    gm_layout shape;
    gm_order natural;
    if (gmpy_check(gm_term_shape(&shape, &natural, term)))
        return nullptr;
    if (context->runs_kernels) {
        gm_array result;
        if (warn_of_lost_part(term) ||
            GMPY_RUN(context, gm_defer(&result, context, term, &shape, order ? order : &natural)))
            return nullptr;
        return gmpy_wrap(&result);
    }
    if (gmpy_check(gm_term_check(term, context)))
        return nullptr;
    bool is_small = gm_layout_size(&shape) < GM_MAPPED_BYTES / gm_itemsize(term->dtype);
    if (is_small && term->kind == GM_TERM_CALL && !order && term->result == term->dtype)
        return gmpy_adopt_result(context, on_host(term, nullptr));
    PyObject *matrix = gmpy_empty(context, term->dtype, &shape, order ? order : &natural);
    if (matrix && gmpy_assign(gmpy_array(matrix), term))
        Py_CLEAR(matrix);
    return matrix;
}

static PyObject *host_view(PyObject *module, PyObject *object)
{
    if (!gmpy_is_matrix(object) || gmpy_context(object)->runs_kernels)
        return PyErr_Format(PyExc_TypeError, "_host_view() needs a DeviceMatrix on cpu");
    PyObject *view = gmpy_host_view(gmpy_array(object));
    if (view && ((gmpy_matrix *)object)->is_readonly)
        PyArray_CLEARFLAGS((PyArrayObject *)view, NPY_ARRAY_WRITEABLE);
    return view;
}

static PyObject *adopt(PyObject *module, PyObject *arguments)
{
    PyObject *result, *device;
    gm_context *context =
        PyArg_ParseTuple(arguments, "OO", &result, &device) ? gmpy_parse_device(device) : nullptr;
    if (!context)
        return nullptr;
    PyObject *matrix = context->runs_kernels ? gmpy_as_matrix(result, context)
                                             : gmpy_adopt_result(context, Py_NewRef(result));
    return PyArray_Check(result) ? matrix : gmpy_scalar_if_0d(matrix);
}

static PyObject *call_quietly(PyObject *module, PyObject *arguments, PyObject *keywords)
{
    return gmpy_call_quietly(Py_NewRef(arguments), keywords);
}

PyMethodDef gmpy_forward_functions[] = {
    GMPY_WITH_KEYWORDS("_call_quietly", call_quietly,
                       "_call_quietly(function, /, *args, **kwargs)\n--\n\nCall a function with "
                       "NumPy's floating-point warnings off."),
    {"_host_view", host_view, METH_O,
     "_host_view(a, /)\n--\n\nA NumPy array over the memory of a matrix on cpu."},
    {"_adopt", adopt, METH_VARARGS,
     "_adopt(result, device, /)\n--\n\nA matrix from what a NumPy function returned. On cpu it "
     "takes over the memory."},
    {},
};
