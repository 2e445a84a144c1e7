/* The operands of an operation, and the types that NumPy would run it in. */
#include "python/binding.h"

gmpy_numpy_op gmpy_numpy_ops[GM_OP_COUNT];

int gmpy_operands_init()
{
    static const struct {
        const char *name;
        int output, outputs; /* none for a function that is no ufunc */
    } borrowed[GM_OP_COUNT] = {[GM_OP_where] = {"where", 0, 0},
                               [GM_OP_fraction] = {"modf", 0, 2},
                               [GM_OP_mantissa] = {"frexp", 0, 2},
                               [GM_OP_exponent] = {"frexp", 1, 2}};
    for (int op = 0; op <= GM_OP_exponent; op++) {
        const char *name = borrowed[op].name;
        gmpy_numpy_ops[op] =
            (gmpy_numpy_op){PyObject_GetAttrString(gmpy.numpy, name ? name : gm_ops[op].name),
                            borrowed[op].output, name ? borrowed[op].outputs : 1};
        if (!gmpy_numpy_ops[op].ufunc)
            return -1;
    }
    return 0;
}

gm_context *gmpy_common_context(PyObject *const *objects, int count)
{
    for (int i = 0; i < count; i++)
        if (objects[i] && gmpy_is_matrix(objects[i]))
            return gmpy_context(objects[i]);
    return gmpy_parse_device(nullptr);
}

static int open_operand(gmpy_operand *out, PyObject *object, gm_context *context)
{
    out->type = gmpy_is_matrix(object)         ? (int)gmpy_array(object)->dtype
                : PyFloat_CheckExact(object)   ? GMPY_WEAK_FLOAT
                : PyLong_CheckExact(object)    ? GMPY_WEAK_INT
                : PyComplex_CheckExact(object) ? GMPY_WEAK_COMPLEX
                                               : -1;
    if (out->type >= 0) {
        out->object = Py_NewRef(object);
        return 0;
    }
    gm_dtype dtype = GM_BOOL;
    PyArray_Descr *descr =
        PyArray_IsScalar(object, Number) ? PyArray_DescrFromScalar(object) : nullptr;
    bool is_scalar = descr && gmpy_find_dtype(&dtype, descr);
    Py_XDECREF((PyObject *)descr);
    if (is_scalar) {
        *out = (gmpy_operand){Py_NewRef(object), (int)dtype};
        return 0;
    }
    PyObject *recognized = gmpy_recognize(object);
    if (recognized != object) {
        out->object = recognized;
        out->type = recognized ? (int)gmpy_array(recognized)->dtype : -1;
        return recognized ? 0 : -1;
    }
    Py_DECREF(recognized);
    PyArrayObject *host = gmpy_host_array(object, nullptr);
    if (!host)
        return -1;
    gmpy_find_dtype(&dtype, PyArray_DESCR(host));
    out->type = (int)dtype;
    out->object = PyArray_NDIM(host) ? gmpy_lend(context, host) : Py_NewRef((PyObject *)host);
    Py_DECREF(host);
    return out->object ? 0 : -1;
}

int gmpy_operands_open(gmpy_operand *out, PyObject *const *objects, int count, gm_context *context)
{
    for (int i = 0; i < count; i++) {
        if (open_operand(&out[i], objects[i], context)) {
            gmpy_operands_close(out, i);
            return -1;
        }
    }
    return 0;
}

void gmpy_operands_close(gmpy_operand *operands, int count)
{
    for (int i = 0; i < count; i++)
        Py_DECREF(operands[i].object);
}

int gmpy_pack_scalar(gm_scalar *out, gm_dtype dtype, PyObject *value)
{
    *out = (gm_scalar){};
    return PyArray_Pack(gmpy.descrs[dtype], out, value) < 0 ? -1 : 0;
}

int gmpy_operand_term(gm_term *out, const gmpy_operand *operand, gm_dtype dtype)
{
    if (gmpy_is_matrix(operand->object)) {
        *out = gm_term_array(gmpy_array(operand->object), dtype);
        return 0;
    }
    out->kind = GM_TERM_SCALAR;
    out->dtype = dtype;
    return gmpy_pack_scalar(&out->scalar, dtype, operand->object);
}

static PyObject *type_object(int type)
{
    PyTypeObject *weak[] = {&PyLong_Type, &PyFloat_Type, &PyComplex_Type};
    return type < GM_DTYPE_COUNT ? (PyObject *)gmpy.descrs[type]
                                 : (PyObject *)weak[type - GM_DTYPE_COUNT];
}

static PyObject *ask_numpy(const gmpy_numpy_op *op, int inputs, const int *types, PyObject *dtype,
                           NPY_CASTING casting)
{
    static const char *const rules[] = {"no", "equiv", "safe", "same_kind", "unsafe"};
    PyObject *given = PyTuple_New(inputs + op->outputs),
             *signature = PyTuple_New(inputs + op->outputs);
    for (int i = 0; given && signature && i < inputs + op->outputs; i++) {
        PyTuple_SetItem(given, i, Py_NewRef(i < inputs ? type_object(types[i]) : Py_None));
        PyTuple_SetItem(signature, i, Py_NewRef(i == inputs && dtype ? dtype : Py_None));
    }
    PyObject *keywords = Py_BuildValue("{sNss}", "signature", signature, "casting",
                                       rules[gm_clamp(casting, 0, NPY_UNSAFE_CASTING)]);
    if (keywords && !dtype)
        PyDict_DelItemString(keywords, "signature");
    PyObject *call =
        Py_BuildValue("NN", PyObject_GetAttrString(op->ufunc, "resolve_dtypes"), given);
    if (!keywords)
        Py_CLEAR(call);
    PyObject *resolved = gmpy_call_quietly(call, keywords);
    Py_XDECREF(keywords);
    return resolved;
}

static int resolve(gmpy_loop *out, gm_op op, int first_type, int second_type, PyObject *dtype,
                   NPY_CASTING casting)
{
    /* Python numbers on their own take their default types. */
    static const gm_dtype defaults[] = {GM_INT64, GM_FLOAT64, GM_COMPLEX128};
    int inputs = gm_ops[op].inputs, types[] = {first_type, second_type};
    if (first_type >= GM_DTYPE_COUNT && (inputs == 1 || second_type >= GM_DTYPE_COUNT)) {
        types[0] = (int)defaults[first_type - GM_DTYPE_COUNT];
        if (inputs > 1)
            types[1] = (int)defaults[second_type - GM_DTYPE_COUNT];
    }

    PyObject *resolved = ask_numpy(&gmpy_numpy_ops[op], inputs, types, dtype, casting);
    if (!resolved)
        return -1;
    gm_dtype found[3] = {};
    bool is_known = true;
    for (int i = 0; i <= inputs; i++) {
        PyObject *descr =
            PyTuple_GetItem(resolved, i < inputs ? i : inputs + gmpy_numpy_ops[op].output);
        is_known &= gmpy_find_dtype(&found[i], (PyArray_Descr *)descr);
    }
    if (!(is_known &= gm_op_formula(op, found[0]) != nullptr))
        PyErr_Format(PyExc_TypeError, "gpumat has no %s for the types %R", gm_ops[op].name,
                     resolved);
    Py_DECREF(resolved);
    *out = (gmpy_loop){{(uint8_t)found[0], (uint8_t)found[1]}, (uint8_t)found[inputs], is_known};
    return is_known ? 0 : -1;
}

int gmpy_resolve(gmpy_loop *out, gm_op op, int first_type, int second_type, PyObject *dtype,
                 NPY_CASTING casting)
{
    static gmpy_loop known[GM_OP_COUNT][GMPY_TYPE_COUNT][GMPY_TYPE_COUNT];
    if (dtype || casting != NPY_SAME_KIND_CASTING)
        return resolve(out, op, first_type, second_type, dtype, casting);
    gmpy_loop *loop = &known[op][first_type][second_type];
    if (!loop->is_known && resolve(loop, op, first_type, second_type, nullptr, casting))
        return -1;
    *out = *loop;
    return 0;
}

int gmpy_promote(gm_dtype *out, int first_type, int second_type)
{
    /* `maximum` has a loop for every type, so it runs in the common one. */
    gmpy_loop loop;
    if (gmpy_resolve(&loop, GM_OP_maximum, first_type, second_type, nullptr, NPY_SAME_KIND_CASTING))
        return -1;
    *out = loop.result;
    return 0;
}
