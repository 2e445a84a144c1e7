/* Elementwise functions: applying an operation as a NumPy ufunc would, and the ufunc type. */
#include "python/binding.h"

#include <math.h>

#include "ops/index.h"

typedef struct {
    gm_term root, inputs[GM_MAX_INPUTS];
} call;

static bool is_comparison(gm_op op)
{
    return op >= GM_OP_equal && op <= GM_OP_greater_equal;
}

/* An integer that the array's type cannot hold compares as an infinity does. */
static int compare_out_of_range(call *made, const gmpy_operand *operands, int which)
{
    if (!is_comparison(made->root.op) || operands[which].type != GMPY_WEAK_INT ||
        operands[!which].type >= GM_DTYPE_COUNT || !PyErr_ExceptionMatches(PyExc_OverflowError) ||
        gm_is_inexact(operands[!which].type))
        return -1;
    PyErr_Clear();
    int overflow;
    long long value = PyLong_AsLongLongAndOverflow(operands[which].object, &overflow);
    bool is_negative = overflow ? overflow < 0 : value < 0;
    made->inputs[which] =
        gm_term_scalar(gm_scalar_of(GM_FLOAT32, is_negative ? -INFINITY : INFINITY), GM_FLOAT32);
    return gmpy_operand_term(&made->inputs[!which], &operands[!which], GM_FLOAT32);
}

/* A device exponent can make this wait, since the error must come from the call that caused it.
 * On cpu, NumPy raises it. */
static int refuse_negative_exponent(const gmpy_operand *exponent)
{
    PyObject *object = exponent->object;
    if (exponent->type != GMPY_WEAK_INT && gm_dtypes[exponent->type % GM_DTYPE_COUNT].kind != 'i')
        return 0;
    bool is_negative = false;
    int64_t least;
    if (!gmpy_is_matrix(object))
        is_negative = PyFloat_AsDouble(object) < 0;
    else if (gmpy_context(object)->runs_kernels)
        GMPY_RUN(gmpy_context(object),
                 gm_find_outlier(&is_negative, &least, gmpy_array(object), 0, INT64_MAX));
    if (is_negative && !PyErr_Occurred())
        PyErr_SetString(PyExc_ValueError, "Integers to negative integer powers are not allowed.");
    return PyErr_Occurred() ? -1 : 0;
}

/* NumPy's shortcuts for common exponents, which also round differently from pow. */
static int simplify_power(call *made, const gmpy_operand *exponent)
{
    gm_dtype dtype = made->root.result;
    if (!gm_is_inexact(dtype) && refuse_negative_exponent(exponent))
        return -1;
    if (exponent->type != GMPY_WEAK_INT && exponent->type != GMPY_WEAK_FLOAT)
        return 0;
    double value = PyFloat_AsDouble(exponent->object);
    if (value == 2)
        made->root.op = GM_OP_square;
    else if (value == 1)
        made->root.op = GM_OP_positive;
    else if (value == 0.5)
        made->root.op = GM_OP_sqrt;
    else if (value == -1)
        made->root.op = GM_OP_reciprocal;
    return 0;
}

static int build(call *made, gm_op op, const gmpy_operand *operands, const gmpy_options *options)
{
    int count = gm_ops[op].inputs;
    gm_dtype dtypes[GM_MAX_INPUTS] = {GM_BOOL}, result;
    if (op == GM_OP_where) {
        if (gmpy_promote(&result, operands[1].type, operands[2].type))
            return -1;
        dtypes[1] = dtypes[2] = result;
    } else if (count == 3) { /* the random draws */
        dtypes[0] = GM_UINT64;
        dtypes[1] = dtypes[2] = result = op == GM_OP_draw_binomial ? GM_FLOAT64 : GM_UINT64;
    } else {
        gmpy_loop loop;
        if (gmpy_resolve(&loop, op, operands[0].type, count > 1 ? operands[1].type : 0,
                         options->dtype, options->casting))
            return -1;
        dtypes[0] = loop.inputs[0];
        dtypes[1] = loop.inputs[1];
        result = loop.result;
    }
    made->root = (gm_term){GM_TERM_CALL, result, .op = op, .result = result,
                           .inputs = {made->inputs, made->inputs + 1, made->inputs + 2}};
    for (int i = 0; i < count; i++)
        if (gmpy_operand_term(&made->inputs[i], &operands[i], dtypes[i]))
            return compare_out_of_range(made, operands, i);
    return op == GM_OP_power ? simplify_power(made, &operands[1]) : 0;
}

static int assign_where(const gm_array *out, const gm_term *value, PyObject *mask)
{
    PyObject *matrix = gmpy_as_matrix(mask, gm_array_context(out));
    if (!matrix)
        return -1;
    gm_term chosen = gm_term_array(gmpy_array(matrix), GM_BOOL),
            old = gm_term_array(out, out->dtype);
    gm_term term = {GM_TERM_CALL, out->dtype, .op = GM_OP_where, .result = out->dtype,
                    .inputs = {&chosen, value, &old}};
    bool is_untyped = PyList_Check(mask) || PyTuple_Check(mask) || PyLong_Check(mask);
    int result = gmpy_check_cast(gmpy_array(matrix)->dtype, GM_BOOL,
                                 is_untyped ? NPY_UNSAFE_CASTING : NPY_SAFE_CASTING, "where=")
                     ? -1
                     : gmpy_assign(out, &term);
    Py_DECREF(matrix);
    return result;
}

static PyObject *write_to_out(call *made, gm_context *context, const gmpy_options *options)
{
    gmpy_destination destination;
    if (gmpy_destination_open(&destination, options->out, context, options->where != nullptr))
        return nullptr;
    const gm_array *out = gmpy_array(destination.matrix);
    made->root.dtype = out->dtype;
    int result = gmpy_check_cast(made->root.result, out->dtype, options->casting,
                                 gm_ops[made->root.op].name);
    if (!result)
        result = options->where ? assign_where(out, &made->root, options->where)
                                : gmpy_assign(out, &made->root);
    return gmpy_destination_close(&destination, result);
}

/* NumPy leaves the other items unset. They are zero here. */
static PyObject *evaluate_where(call *made, gm_context *context, PyObject *mask)
{
    PyObject *value = gmpy_evaluate(context, &made->root, nullptr);
    PyObject *result =
        value ? gmpy_apply(GM_OP_where, (PyObject *[]){mask, value, Py_False}, nullptr) : nullptr;
    Py_XDECREF(value);
    return result;
}

PyObject *gmpy_apply(gm_op op, PyObject *const *inputs, const gmpy_options *options)
{
    static const gmpy_options defaults = {.casting = NPY_SAME_KIND_CASTING};
    options = options ? options : &defaults;
    int count = gm_ops[op].inputs;
    PyObject *all[] = {inputs[0], inputs[count > 1], inputs[count - 1], options->out,
                       options->where};
    gm_context *context = gmpy_common_context(all, GM_COUNT(all));
    gmpy_operand operands[GM_MAX_INPUTS] = {};
    if (!context || gmpy_operands_open(operands, inputs, count, context))
        return nullptr;
    call made;
    PyObject *result = build(&made, op, operands, options) ? nullptr
                       : options->out                      ? write_to_out(&made, context, options)
                       : options->where
                           ? evaluate_where(&made, context, options->where)
                           : gmpy_scalar_if_0d(gmpy_evaluate(context, &made.root, nullptr));
    gmpy_operands_close(operands, count);
    return result;
}

typedef struct {
    PyObject_HEAD
    gm_op op;
} ufunc_object;

gm_op gmpy_ufunc_op(PyObject *ufunc)
{
    return ((ufunc_object *)ufunc)->op;
}

static int parse_options(gmpy_options *options, const char **order, PyObject *keywords)
{
    PyObject *none = PyTuple_New(0), *subok;
    int parsed = none && PyArg_ParseTupleAndKeywords(
                             none, keywords, "|$OOOO&zO:ufunc",
                             GMPY_KEYWORDS("out", "where", "dtype", "casting", "order", "subok"),
                             &options->out, &options->where, &options->dtype,
                             PyArray_CastingConverter, &options->casting, order, &subok);
    Py_XDECREF(none);
    return parsed ? 0 : -1;
}

static PyObject *ufunc_call(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    gm_op op = ((ufunc_object *)self)->op;
    int count = gm_ops[op].inputs;
    PyObject *given[GM_MAX_INPUTS + 1] = {};
    gmpy_options options = {.casting = NPY_SAME_KIND_CASTING};
    const char *order = nullptr;
    if (!PyArg_UnpackTuple(arguments, gm_ops[op].name, count, count + 1, given, given + 1,
                           given + 2, given + 3) ||
        (keywords && parse_options(&options, &order, keywords)))
        return nullptr;
    if (given[count] && options.out)
        return PyErr_Format(PyExc_TypeError, "%s() got 'out' both by position and by keyword",
                            gm_ops[op].name);

    PyObject *out = options.out ? options.out : given[count];
    if (out && PyTuple_Check(out) && PyTuple_Size(out) == 1)
        out = PyTuple_GetItem(out, 0);
    options.out = out == Py_None || out == Py_Ellipsis ? nullptr : out;
    options.where = options.where == Py_True ? nullptr : options.where;
    options.dtype = options.dtype == Py_None ? nullptr : options.dtype;
    PyObject *result = gmpy_apply(op, given, &options);
    if (!result || options.out || (out != Py_Ellipsis && (!order || !strcmp(order, "K"))))
        return result;
    gm_order wanted;
    const gm_array *array = gmpy_array(result);
    PyObject *ordered = gmpy_parse_order(&wanted, order, &array->layout, gm_itemsize(array->dtype))
                            ? nullptr
                            : gmpy_copy(array, array->dtype, &wanted);
    Py_DECREF(result);
    return ordered;
}

static PyObject *ufunc_name(PyObject *self, void *unused)
{
    return PyUnicode_FromString(gm_ops[((ufunc_object *)self)->op].name);
}

static PyObject *ufunc_numpy(PyObject *self, void *unused)
{
    return Py_NewRef(gmpy_numpy_ops[((ufunc_object *)self)->op].ufunc);
}

static PyObject *ufunc_doc(PyObject *self, void *unused)
{
    const gm_op_info *op = &gm_ops[((ufunc_object *)self)->op];
    return PyUnicode_FromFormat(
        "%s(%s, /, out=None, *, where=True, dtype=None, casting='same_kind', order='K')\n\n"
        "Elementwise %s on the device, fused with the operations around it.",
        op->name, op->inputs == 1 ? "x" : "x1, x2", op->name);
}

static PyObject *ufunc_repr(PyObject *self)
{
    return PyUnicode_FromFormat("<gpumat.ufunc '%s'>", gm_ops[((ufunc_object *)self)->op].name);
}

static int add_ufunc(PyObject *module, gm_op op)
{
    ufunc_object *ufunc = PyObject_New(ufunc_object, gmpy.ufunc_type);
    if (!ufunc)
        return -1;
    ufunc->op = op;
    char name[32];
    snprintf(name, sizeof name, "%s%s", (int)op < GM_UFUNC_COUNT ? "" : "_", gm_ops[op].name);
    int result = PyModule_AddObjectRef(module, name, (PyObject *)ufunc);
    if (!result && gmpy_numpy_ops[op].outputs == 1)
        result = PyDict_SetItem(gmpy.ufuncs, gmpy_numpy_ops[op].ufunc, (PyObject *)ufunc);
    Py_DECREF(ufunc);
    return result;
}

int gmpy_ufunc_init(PyObject *module)
{
    static PyGetSetDef attributes[] = {
        {"__name__", ufunc_name, nullptr, nullptr, nullptr},
        {"__doc__", ufunc_doc, nullptr, nullptr, nullptr},
        {"numpy", ufunc_numpy, nullptr, "The NumPy ufunc that this one stands for.", nullptr},
        {}};
    PyType_Slot slots[] = {{Py_tp_call, (void *)ufunc_call},
                           {Py_tp_repr, (void *)ufunc_repr},
                           {Py_tp_getset, attributes},
                           {0, nullptr}};
    PyType_Spec spec = {"gpumat.ufunc", sizeof(ufunc_object), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    if (!(gmpy.ufunc_type = (PyTypeObject *)PyType_FromSpec(&spec)) ||
        PyModule_AddType(module, gmpy.ufunc_type) < 0 || !(gmpy.ufuncs = PyDict_New()) ||
        PyModule_AddObjectRef(module, "_ufuncs", gmpy.ufuncs) < 0)
        return -1;
    for (int op = 0; op < GM_OP_offset; op++)
        if (add_ufunc(module, op))
            return -1;
    return 0;
}
