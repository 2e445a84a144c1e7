/* Python's operators, applied to a DeviceMatrix. */
#include "python/binding.h"

#include "array/expression.h"

bool gmpy_defers_to(PyObject *other)
{
    if (gmpy_is_matrix(other) || PyArray_IsPythonNumber(other) || PyArray_Check(other) ||
        PyArray_IsScalar(other, Generic) || PyList_Check(other) || PyTuple_Check(other) ||
        PyRange_Check(other))
        return false;
    PyObject *type = (PyObject *)Py_TYPE(other),
             *protocol = PyObject_GetAttrString(type, "__array_ufunc__");
    PyErr_Clear();
    Py_XDECREF(protocol);
    return protocol == Py_None || PyObject_HasAttrString(type, "__array_function__") ||
           !(PyObject_HasAttrString(other, "__array__") ||
             PyObject_HasAttrString(other, "__array_interface__") ||
             (PyObject_CheckBuffer(other) && !PyBytes_Check(other)));
}

/* Beside an np.matrix, NumPy's `*` is a matrix product, unless the other is a single number. */
static bool means_product(PyObject *a, PyObject *b)
{
    PyObject *ours = gmpy_is_matrix(a) ? a : b, *other = ours == a ? b : a;
    return !gmpy_is_matrix(other) && gmpy_array(ours)->layout.ndim &&
           gmpy_is_array_of(other, "numpy", "matrix");
}

/* A list or tuple times one of NumPy's integers is repeated, as with Python's own. */
static bool repeats(PyObject *sequence, PyObject *count)
{
    return gmpy_is_integer_scalar(count) && (PyList_Check(sequence) || PyTuple_Check(sequence));
}

static PyObject *binary(gm_op op, PyObject *a, PyObject *b, bool in_place)
{
    if (gmpy_defers_to(a) || gmpy_defers_to(b) ||
        (op == GM_OP_multiply && (repeats(a, b) || repeats(b, a))))
        Py_RETURN_NOTIMPLEMENTED;
    if (op == GM_OP_multiply && !in_place && means_product(a, b))
        return PyErr_Format(PyExc_TypeError, "`*` with an np.matrix is ambiguous; use `@` for the "
                                             "matrix product, or multiply() for that of items");
    gmpy_options options = {.out = in_place && !((gmpy_matrix *)a)->is_scalar ? a : nullptr,
                            .casting = NPY_SAME_KIND_CASTING};
    return op == GM_OP_COUNT ? gmpy_matmul(a, b, options.out)
                             : gmpy_apply(op, (PyObject *[]){a, b}, &options);
}

#define GM_OP_matmul GM_OP_COUNT

/*    slot            operation */
#define BINARY_OPERATORS(X)       \
    X(add, add)                   \
    X(subtract, subtract)         \
    X(multiply, multiply)         \
    X(true_divide, divide)        \
    X(floor_divide, floor_divide) \
    X(remainder, remainder)       \
    X(lshift, left_shift)         \
    X(rshift, right_shift)        \
    X(and, bitwise_and)           \
    X(or, bitwise_or)             \
    X(xor, bitwise_xor)           \
    X(matrix_multiply, matmul)

#define UNARY_OPERATORS(X) X(negative) X(positive) X(absolute) X(invert)

#define DEFINE_BINARY(slot, op)                                \
    static PyObject *slot_##slot(PyObject *a, PyObject *b)     \
    {                                                          \
        return binary(GM_OP_##op, a, b, false);                \
    }                                                          \
    static PyObject *in_place_##slot(PyObject *a, PyObject *b) \
    {                                                          \
        return binary(GM_OP_##op, a, b, true);                 \
    }

#define DEFINE_UNARY(op)                            \
    static PyObject *slot_##op(PyObject *a)         \
    {                                               \
        return gmpy_apply(GM_OP_##op, &a, nullptr); \
    }

BINARY_OPERATORS(DEFINE_BINARY)
UNARY_OPERATORS(DEFINE_UNARY)

static PyObject *slot_power(PyObject *a, PyObject *b, PyObject *modulus)
{
    return modulus == Py_None ? binary(GM_OP_power, a, b, false) : Py_NewRef(Py_NotImplemented);
}

static PyObject *in_place_power(PyObject *a, PyObject *b, PyObject *modulus)
{
    return binary(GM_OP_power, a, b, true);
}

static gm_status pair(PyObject *first, PyObject *second)
{
    gm_expression_pair(gmpy_array(first)->buffer->pending, gmpy_array(second)->buffer->pending);
    return GM_OK;
}

PyObject *gmpy_twins(PyObject *first, PyObject *second)
{
    PyObject *both = Py_BuildValue("NN", first, second);
    if (both && GMPY_RUN(gmpy_context(first), pair(first, second)))
        Py_CLEAR(both);
    return both;
}

static PyObject *slot_divmod(PyObject *a, PyObject *b)
{
    PyObject *quotient = binary(GM_OP_floor_divide, a, b, false);
    if (!quotient || quotient == Py_NotImplemented)
        return quotient;
    return gmpy_twins(quotient, binary(GM_OP_remainder, a, b, false));
}

static PyObject *slot_compare(PyObject *a, PyObject *b, int relation)
{
    static const gm_op ops[] = {[Py_LT] = GM_OP_less,    [Py_LE] = GM_OP_less_equal,
                                [Py_EQ] = GM_OP_equal,   [Py_NE] = GM_OP_not_equal,
                                [Py_GT] = GM_OP_greater, [Py_GE] = GM_OP_greater_equal};
    if ((relation != Py_EQ && relation != Py_NE) || ((gmpy_matrix *)a)->is_scalar ||
        (b != Py_None && !PyUnicode_Check(b)))
        return binary(ops[relation], a, b, false);

    /* As in NumPy, each item is compared with None or a text. No item equals it, as with NaN. */
    PyObject *nan = PyFloat_FromDouble(NAN);
    PyObject *result = nan ? binary(ops[relation], a, nan, false) : nullptr;
    Py_XDECREF(nan);
    return result;
}

#define BINARY_SLOTS(slot, op) \
    {Py_nb_##slot, (void *)slot_##slot}, {Py_nb_inplace_##slot, (void *)in_place_##slot},
#define UNARY_SLOT(op) {Py_nb_##op, (void *)slot_##op},

PyType_Slot gmpy_operator_slots[] = {
    /* clang-format off */
    BINARY_OPERATORS(BINARY_SLOTS)
    BINARY_SLOTS(power, power)
    UNARY_OPERATORS(UNARY_SLOT)
    /* clang-format on */
    {Py_nb_divmod, (void *)slot_divmod},
    {Py_tp_richcompare, (void *)slot_compare},
    {0, nullptr},
};

static PyObject *twins(PyObject *module, PyObject *arguments)
{
    PyObject *first, *second;
    return PyArg_ParseTuple(arguments, "O!O!", gmpy.matrix_type, &first, gmpy.matrix_type, &second)
               ? gmpy_twins(Py_NewRef(first), Py_NewRef(second))
               : nullptr;
}

PyMethodDef gmpy_operator_functions[] = {
    {"_twins", twins, METH_VARARGS,
     "_twins(first, second, /)\n--\n\nTwo fresh results of the same operands, to be computed by "
     "one kernel."},
    {},
};
