/* sum, min, argmax and the other reductions, as methods and as functions. */
#include "python/binding.h"

#include "ops/reduce.h"

/*    name   op     takes dtype */
#define REDUCTIONS(X)                                                   \
    X(sum, add, WITH_DTYPE, "The sum")                                  \
    X(prod, multiply, WITH_DTYPE, "The product")                        \
    X(mean, add, MEAN, "The mean")                                      \
    X(max, maximum, EXTREME, "The largest item")                        \
    X(min, minimum, EXTREME, "The smallest item")                       \
    X(any, logical_or, TRUTH, "Whether any item is true")               \
    X(all, logical_and, TRUTH, "Whether every item is true")            \
    X(argmax, greater, POSITION, "The index of the first largest item") \
    X(argmin, less, POSITION, "The index of the first smallest item")

/* As in NumPy, these are no methods. */
#define NAN_REDUCTIONS(X)                                        \
    X(nanmax, fmax, EXTREME, "The largest item that is not NaN") \
    X(nanmin, fmin, EXTREME, "The smallest item that is not NaN")

typedef enum { WITH_DTYPE, MEAN, EXTREME, TRUTH, POSITION } family;

#define WITH_DTYPE_SIGNATURE \
    "axis=None, dtype=None, out=None, keepdims=False, initial=None, where=True"
#define MEAN_SIGNATURE "axis=None, dtype=None, out=None, keepdims=False, *, where=True"
#define EXTREME_SIGNATURE "axis=None, out=None, keepdims=False, initial=None, where=True"
#define TRUTH_SIGNATURE "axis=None, out=None, keepdims=False, *, where=True"
#define POSITION_SIGNATURE "axis=None, out=None, *, keepdims=False"

typedef struct {
    const char *name;
    gm_op op;
    family family;
} reduction;

typedef struct {
    PyObject *axis, *dtype, *out, *initial, *where;
    int keepdims;
} options;

static int parse(options *o, const reduction *kind, PyObject *arguments, PyObject *keywords)
{
    *o = (options){Py_None, Py_None, Py_None, Py_None, Py_True, false};
    switch (kind->family) {
    case WITH_DTYPE:
        return PyArg_ParseTupleAndKeywords(
            arguments, keywords, "|OOOpOO",
            GMPY_KEYWORDS("axis", "dtype", "out", "keepdims", "initial", "where"), &o->axis,
            &o->dtype, &o->out, &o->keepdims, &o->initial, &o->where);
    case MEAN:
        return PyArg_ParseTupleAndKeywords(
            arguments, keywords, "|OOOp$O",
            GMPY_KEYWORDS("axis", "dtype", "out", "keepdims", "where"), &o->axis, &o->dtype,
            &o->out, &o->keepdims, &o->where);
    case EXTREME:
        return PyArg_ParseTupleAndKeywords(
            arguments, keywords, "|OOpOO",
            GMPY_KEYWORDS("axis", "out", "keepdims", "initial", "where"), &o->axis, &o->out,
            &o->keepdims, &o->initial, &o->where);
    case TRUTH:
        return PyArg_ParseTupleAndKeywords(arguments, keywords, "|OOp$O",
                                           GMPY_KEYWORDS("axis", "out", "keepdims", "where"),
                                           &o->axis, &o->out, &o->keepdims, &o->where);
    default:
        return PyArg_ParseTupleAndKeywords(arguments, keywords, "|OO$p",
                                           GMPY_KEYWORDS("axis", "out", "keepdims"), &o->axis,
                                           &o->out, &o->keepdims);
    }
}

/* The type that items are cast to before they are combined. */
static int choose_dtype(gm_dtype *out, const reduction *kind, const options *o, gm_dtype items)
{
    if (o->dtype != Py_None)
        return gmpy_parse_dtype(out, o->dtype);
    *out = kind->family == TRUTH ? GM_BOOL : items;
    if (kind->family == MEAN && !gm_is_inexact(items))
        *out = GM_FLOAT64;
    else if (kind->family == WITH_DTYPE && !gm_is_inexact(items))
        *out = gm_dtypes[items].kind == 'u' ? GM_UINT64 : GM_INT64;
    /* As in NumPy, a wider destination widens the sum. */
    PyObject *descr = kind->family <= MEAN && o->out != Py_None
                          ? PyObject_GetAttrString(o->out, "dtype")
                          : nullptr;
    gm_dtype wider;
    int result =
        descr ? gmpy_parse_dtype(&wider, descr) || gmpy_promote(out, (int)*out, (int)wider) : 0;
    Py_XDECREF(descr);
    return result || PyErr_Occurred() ? -1 : 0;
}

static gm_status run(gm_array *out, const gm_array *in, const gm_reduction *asked, gm_dtype dtype)
{
    gm_layout shape = in->layout;
    for (int axis = 0; axis < shape.ndim; axis++)
        shape.shape[axis] = asked->axes >> axis & 1 ? 1 : shape.shape[axis];
    const gm_layout *guide = &in->layout;
    bool finds_position = gm_reduction_finds_position(asked->op);
    gm_order order = finds_position ? gm_order_c() : gm_order_of_result(shape.ndim, &guide, 1);
    GM_TRY(gm_array_empty(out, gm_array_context(in), finds_position ? GM_INT64 : dtype, &shape,
                          &order));
    gm_term term = gm_term_array(in, dtype);
    gm_status status = gm_reduce(out, asked, &term, guide, gm_itemsize(in->dtype));
    if (status)
        gm_array_release(out);
    return status;
}

static PyObject *on_host(const gm_array *in, const reduction *kind, const options *o,
                         gm_dtype dtype)
{
    bool is_fold = kind->family == EXTREME;
    PyObject *view = gmpy_host_view(in),
             *method = !view     ? nullptr
                       : is_fold ? PyObject_GetAttrString(gmpy_numpy_ops[kind->op].ufunc, "reduce")
                                 : PyObject_GetAttrString(view, kind->name);
    /* Given a dtype, NumPy's mean would add float16 in float16. */
    PyObject *descr = dtype == in->dtype ? Py_None : (PyObject *)gmpy.descrs[dtype];
    PyObject *call = kind->family <= MEAN ? Py_BuildValue("NOO", method, o->axis,
                                                          o->dtype == Py_None ? descr : o->dtype)
                     : is_fold            ? Py_BuildValue("NOO", method, view, o->axis)
                                          : Py_BuildValue("NO", method, o->axis);
    PyObject *keywords = o->keepdims ? Py_BuildValue("{sO}", "keepdims", Py_True) : nullptr;
    if (o->keepdims && !keywords)
        Py_CLEAR(call);
    PyObject *result = gmpy_call_quietly(call, keywords);
    Py_XDECREF(keywords);
    Py_XDECREF(view);
    return gmpy_adopt_result(gm_array_context(in), result);
}

static PyObject *compute(PyObject *self, const reduction *kind, const options *o)
{
    const gm_array *in = gmpy_array(self);
    gm_reduction asked = {kind->op, 0, 1};
    gm_dtype dtype;
    if (kind->family == POSITION && PyTuple_Check(o->axis))
        return PyErr_Format(PyExc_TypeError, "%s takes one axis, not %R", kind->name, o->axis);
    if (gmpy_parse_axes(&asked.axes, o->axis, in->layout.ndim) ||
        choose_dtype(&dtype, kind, o, in->dtype))
        return nullptr;
    int64_t count = 1;
    for (int axis = 0; axis < in->layout.ndim; axis++)
        count *= asked.axes >> axis & 1 ? in->layout.shape[axis] : 1;
    if (!count && (kind->family == EXTREME || kind->family == POSITION))
        return PyErr_Format(PyExc_ValueError,
                            "%s of no items: an axis to reduce in shape %s is empty", kind->name,
                            gm_layout_describe(&in->layout).text);

    gm_context *context = gm_array_context(in);
    if (!context->runs_kernels)
        return on_host(in, kind, o, dtype);
    asked.divisor = kind->family == MEAN ? (double)count : 1;
    gm_array result;
    if (GMPY_RUN(context, run(&result, in, &asked, dtype)))
        return nullptr;
    if (kind->family == POSITION)
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): run() has succeeded
        result.buffer->bounds = (gm_bounds){true, false, GM_INT64, 0, count - 1};
    for (int axis = result.layout.ndim - 1; axis >= 0 && !o->keepdims; axis--)
        if (asked.axes >> axis & 1)
            gm_layout_remove(&result.layout, axis);
    return gmpy_wrap(&result);
}

static PyObject *deliver(PyObject *result, PyObject *out)
{
    gmpy_destination destination;
    if (gmpy_destination_open(&destination, out, gmpy_context(result), false))
        return nullptr;
    const gm_layout *ours = &gmpy_array(result)->layout,
                    *theirs = &gmpy_array(destination.matrix)->layout;
    bool fits = gm_layout_same_shape(ours, theirs);
    if (!fits)
        PyErr_Format(PyExc_ValueError, "out has shape %s, but the result has shape %s",
                     gm_layout_describe(theirs).text, gm_layout_describe(ours).text);
    return gmpy_destination_close(
        &destination, fits ? gmpy_assign_object(gmpy_array(destination.matrix), result) : -1);
}

static PyObject *reduce(PyObject *self, const reduction *kind, PyObject *arguments,
                        PyObject *keywords)
{
    options o;
    if (!parse(&o, kind, arguments, keywords))
        return nullptr;
    gm_dtype dtype = GM_FLOAT64;
    if (kind->family == MEAN && o.dtype != Py_None && gmpy_parse_dtype(&dtype, o.dtype))
        return nullptr;
    PyObject *result = o.initial == Py_None && o.where == Py_True && gm_is_inexact(dtype)
                           ? compute(self, kind, &o)
                           : gmpy_call_hook("reduce_with_options", "(sOOOiOO)", kind->name, self,
                                            o.axis, o.dtype, o.keepdims, o.initial, o.where);
    if (!result || o.out == Py_None)
        return gmpy_scalar_if_0d(result);
    PyObject *delivered = deliver(result, o.out);
    Py_DECREF(result);
    return delivered;
}

static PyObject *reduce_first(const reduction *kind, PyObject *arguments, PyObject *keywords)
{
    Py_ssize_t count = PyTuple_Size(arguments);
    if (!count)
        return PyErr_Format(PyExc_TypeError, "%s() needs an array", kind->name);
    PyObject *matrix = gmpy_as_matrix(PyTuple_GetItem(arguments, 0), nullptr);
    PyObject *rest = matrix ? PyTuple_GetSlice(arguments, 1, count) : nullptr;
    PyObject *result = rest ? reduce(matrix, kind, rest, keywords) : nullptr;
    Py_XDECREF(rest);
    Py_XDECREF(matrix);
    return result;
}

#define DEFINE_FUNCTION(name, op, family, doc)                                                  \
    static const reduction name##_kind = {#name, GM_OP_##op, family};                           \
    static PyObject *name##_function(PyObject *module, PyObject *arguments, PyObject *keywords) \
    {                                                                                           \
        return reduce_first(&name##_kind, arguments, keywords);                                 \
    }
#define DEFINE_METHOD(name, op, family, doc)                                                \
    static PyObject *name##_method(PyObject *self, PyObject *arguments, PyObject *keywords) \
    {                                                                                       \
        return reduce(self, &name##_kind, arguments, keywords);                             \
    }

REDUCTIONS(DEFINE_FUNCTION)
NAN_REDUCTIONS(DEFINE_FUNCTION)
REDUCTIONS(DEFINE_METHOD)

#define METHOD(name, op, family, doc)                         \
    GMPY_WITH_KEYWORDS(#name, name##_method,                  \
                       #name "($self, /, " family##_SIGNATURE \
                       ")\n--\n\n" doc ", over all axes or the given ones."),
#define FUNCTION(name, op, family, doc)                                   \
    GMPY_WITH_KEYWORDS(#name, name##_function,                            \
                       #name "(a, /, " family##_SIGNATURE ")\n--\n\n" doc \
                                                          ", over all axes or the given ones."),

PyMethodDef gmpy_reduce_methods[] = {REDUCTIONS(METHOD){}};
PyMethodDef gmpy_reduce_functions[] = {REDUCTIONS(FUNCTION) NAN_REDUCTIONS(FUNCTION){}};
