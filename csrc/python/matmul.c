/* matmul, gemm and saxpy. */
#include "python/binding.h"

#include "ops/matmul/matmul.h"

static int parse_precision(gm_precision *out, const char *name)
{
    *out = !name                     ? GM_PRECISION_DEFAULT
           : !strcmp(name, "native") ? GM_PRECISION_NATIVE
                                     : GM_PRECISION_TF32;
    if (*out != GM_PRECISION_TF32 || !strcmp(name, "tf32"))
        return 0;
    PyErr_Format(PyExc_ValueError, "precision must be None, 'native' or 'tf32', not '%s'", name);
    return -1;
}

/* The two factors of a product, on one device. */
typedef struct {
    gm_context *context;
    PyObject *a, *b;
    gm_matmul matmul;
} factors;

static void close_factors(factors *self)
{
    Py_XDECREF(self->a);
    Py_XDECREF(self->b);
}

static int open_factors(factors *self, PyObject *a, PyObject *b, PyObject *out,
                        const char *precision)
{
    gm_matmul *matmul = &self->matmul;
    self->a = self->b = nullptr;
    if (parse_precision(&matmul->precision, precision) ||
        !(self->context = gmpy_common_context((PyObject *[]){a, b, out}, 3)) ||
        !(self->a = gmpy_as_matrix(a, self->context)) ||
        !(self->b = gmpy_as_matrix(a == b ? self->a : b, self->context)) ||
        gmpy_promote(&matmul->dtype, (int)gmpy_array(self->a)->dtype,
                     (int)gmpy_array(self->b)->dtype)) {
        close_factors(self);
        return -1;
    }
    matmul->a = gmpy_array(self->a);
    matmul->b = gmpy_array(self->b);
    matmul->alpha = gm_scalar_of(gm_compute_dtype(matmul->dtype), 1);
    matmul->beta = (gm_scalar){};
    return 0;
}

/* `out` may be null. */
static PyObject *multiply_on_host(const factors *self, const gm_array *out)
{
    static PyObject *matmul;
    if (!matmul && !(matmul = PyObject_GetAttrString(gmpy.numpy, "matmul")))
        return nullptr;
    PyObject *a = gmpy_host_view(self->matmul.a), *b = a ? gmpy_host_view(self->matmul.b) : nullptr;
    return gmpy_call_quietly(
        out ? Py_BuildValue("ONNN", matmul, a, b, b ? gmpy_host_view(out) : nullptr)
            : Py_BuildValue("ONN", matmul, a, b),
        nullptr);
}

static gm_status multiply_into_new(gm_array *out, const factors *self, const gm_layout *shape)
{
    GM_TRY(gm_array_temporary(out, self->context, self->matmul.dtype, shape));
    gm_status status = gm_matmul_into(out, &self->matmul);
    if (status)
        gm_array_release(out);
    return status;
}

static PyObject *product_of(const factors *self)
{
    gm_layout shape;
    gm_array result;
    if (gmpy_check(gm_matmul_shape(&shape, &self->matmul.a->layout, &self->matmul.b->layout)))
        return nullptr;
    if (!self->context->runs_kernels)
        return gmpy_adopt_result(self->context, multiply_on_host(self, nullptr));
    return GMPY_RUN(self->context, multiply_into_new(&result, self, &shape)) ? nullptr
                                                                             : gmpy_wrap(&result);
}

static int check_destination(const factors *self, const gm_array *out)
{
    return gmpy_check(gm_matmul_check_destination(&out->layout, &self->matmul.a->layout,
                                                  &self->matmul.b->layout));
}

static int multiply_into(const gm_array *out, const factors *self)
{
    if (check_destination(self, out) ||
        gmpy_check_cast(self->matmul.dtype, out->dtype, NPY_SAME_KIND_CASTING, "matmul"))
        return -1;
    if (self->context->runs_kernels)
        return GMPY_RUN(self->context, gm_matmul_into(out, &self->matmul));
    PyObject *done = multiply_on_host(self, out);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

static bool is_destination(PyObject *object)
{
    return gmpy_is_matrix(object) || PyArray_Check(object);
}

static PyObject *matmul_with(PyObject *a, PyObject *b, PyObject *out, const char *precision)
{
    PyObject *device = gmpy_streaming_device((PyObject *[]){a, b, out}, 3);
    if (device && (!out || is_destination(out)))
        return gmpy_call_hook("stream_gemm", "(OOOOiiz)", device, a, b, out ? out : Py_None, 1, 0,
                              precision);
    factors self;
    gmpy_destination destination;
    if (open_factors(&self, a, b, out, precision))
        return nullptr;
    PyObject *result = nullptr;
    if (!out)
        result = gmpy_scalar_if_0d(product_of(&self));
    else if (!gmpy_destination_open(&destination, out, self.context, false))
        result = gmpy_destination_close(&destination,
                                        multiply_into(gmpy_array(destination.matrix), &self));
    close_factors(&self);
    return result;
}

PyObject *gmpy_matmul(PyObject *a, PyObject *b, PyObject *out)
{
    return matmul_with(a, b, out, nullptr);
}

static PyObject *matmul(PyObject *module, PyObject *arguments, PyObject *keywords)
{
    PyObject *a, *b, *out = Py_None, *dtype = Py_None;
    const char *precision = nullptr;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "OO|Oz$O:matmul",
                                     GMPY_KEYWORDS("a", "b", "out", "precision", "dtype"), &a, &b,
                                     &out, &precision, &dtype))
        return nullptr;
    if (PyTuple_Check(out) && PyTuple_Size(out) == 1)
        out = PyTuple_GetItem(out, 0);
    out = out == Py_None ? nullptr : out;
    if (dtype == Py_None)
        return matmul_with(a, b, out, precision);

    gm_context *context = gmpy_common_context((PyObject *[]){a, b, out}, 3);
    PyObject *type = (PyObject *)gmpy.matrix_type,
             *device = context ? context->host_object : nullptr;
    PyObject *cast_a =
        device ? PyObject_CallFunctionObjArgs(type, a, dtype, device, nullptr) : nullptr;
    PyObject *cast_b =
        cast_a ? PyObject_CallFunctionObjArgs(type, b, dtype, device, nullptr) : nullptr;
    PyObject *result = cast_b ? matmul_with(cast_a, cast_b, out, precision) : nullptr;
    Py_XDECREF(cast_a);
    Py_XDECREF(cast_b);
    return result;
}

/* The term factor * array, with NumPy's types. */
typedef struct {
    gm_term product, factor, array;
} scaled;

static int scale(scaled *out, const gmpy_operand *factor, const gmpy_operand *array)
{
    gm_dtype dtype;
    if (gmpy_promote(&dtype, factor->type, array->type) ||
        gmpy_operand_term(&out->factor, factor, dtype) ||
        gmpy_operand_term(&out->array, array, dtype))
        return -1;
    out->product = gm_term_binary(GM_OP_multiply, &out->factor, &out->array);
    return 0;
}

/* out <- first + second, or just first. Each term is a call or an array, of its natural type. */
static int assign_sum(const gm_array *out, gm_term first, const gm_term *second,
                      const char *function)
{
    gm_dtype dtype = first.dtype;
    if ((second && gmpy_promote(&dtype, (int)first.dtype, (int)second->dtype)) ||
        gmpy_check_cast(dtype, out->dtype, NPY_SAME_KIND_CASTING, function))
        return -1;
    gm_term other = second ? *second : first;
    first.dtype = other.dtype = dtype;
    gm_term sum = second ? gm_term_binary(GM_OP_add, &first, &other) : first;
    sum.dtype = out->dtype;
    return gmpy_assign(out, &sum);
}

static gmpy_operand operand_of(PyObject *matrix)
{
    return (gmpy_operand){matrix, (int)gmpy_array(matrix)->dtype};
}

/* gemm as NumPy would spell it, for when the product's kernel cannot apply the scalars. */
static int gemm_in_steps(PyObject *c, const factors *self, const gmpy_operand scalars[2],
                         bool accumulates)
{
    PyObject *product = check_destination(self, gmpy_array(c)) ? nullptr : product_of(self);
    if (!product)
        return -1;
    gmpy_operand fresh = operand_of(product), old = operand_of(c);
    scaled first, second;
    int result =
        scale(&first, &scalars[0], &fresh) || (accumulates && scale(&second, &scalars[1], &old)) ||
        assign_sum(gmpy_array(c), first.product, accumulates ? &second.product : nullptr, "gemm");
    Py_DECREF(product);
    return -result;
}

static int gemm_into(PyObject *c, factors *self, const gmpy_operand scalars[2], bool accumulates)
{
    gm_matmul *matmul = &self->matmul;
    if (!accumulates && scalars[0].type == GMPY_WEAK_INT &&
        PyFloat_AsDouble(scalars[0].object) == 1)
        return multiply_into(gmpy_array(c), self);
    PyErr_Clear(); /* an int too large for a float is refused below */

    bool is_fused = self->context->runs_kernels && gmpy_array(c)->dtype == matmul->dtype;
    for (int i = 0; i < 1 + accumulates; i++) {
        gm_dtype dtype;
        if (gmpy_promote(&dtype, (int)matmul->dtype, scalars[i].type))
            return -1;
        is_fused &= dtype == matmul->dtype && !gmpy_is_matrix(scalars[i].object);
    }
    if (!is_fused)
        return gemm_in_steps(c, self, scalars, accumulates);
    gm_dtype dtype = gm_compute_dtype(matmul->dtype);
    if (gmpy_pack_scalar(&matmul->alpha, dtype, scalars[0].object) ||
        (accumulates && gmpy_pack_scalar(&matmul->beta, dtype, scalars[1].object)))
        return -1;
    return multiply_into(gmpy_array(c), self);
}

static int check_scalar(const gmpy_operand *operand, const char *name)
{
    if (!gmpy_is_matrix(operand->object) || !gmpy_array(operand->object)->layout.ndim)
        return 0;
    PyErr_Format(PyExc_ValueError, "%s must be a scalar, not of shape %s", name,
                 gm_layout_describe(&gmpy_array(operand->object)->layout).text);
    return -1;
}

static PyObject *gemm(PyObject *module, PyObject *arguments, PyObject *keywords)
{
    static PyObject *one;
    if (!one && !(one = PyLong_FromLong(1)))
        return nullptr;
    PyObject *a, *b, *c, *given[] = {one, Py_False}, *result = nullptr;
    const char *precision = nullptr;
    factors self;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "OOO|OOz:gemm",
                                     GMPY_KEYWORDS("a", "b", "c", "alpha", "beta", "precision"), &a,
                                     &b, &c, &given[0], &given[1], &precision))
        return nullptr;
    PyObject *device = gmpy_streaming_device((PyObject *[]){a, b, c}, 3);
    if (device && is_destination(c))
        return gmpy_call_hook("stream_gemm", "(OOOOOOz)", device, a, b, c, given[0], given[1],
                              precision);
    if (open_factors(&self, a, b, c, precision))
        return nullptr;
    gmpy_operand scalars[2];
    if (!gmpy_operands_open(scalars, given, 2, self.context)) {
        int accumulates = check_scalar(&scalars[0], "alpha") || check_scalar(&scalars[1], "beta")
                              ? -1
                              : PyObject_IsTrue(scalars[1].object);
        gmpy_destination destination;
        if (accumulates >= 0 && !gmpy_destination_open(&destination, c, self.context, accumulates))
            result = gmpy_destination_close(
                &destination, gemm_into(destination.matrix, &self, scalars, accumulates));
        gmpy_operands_close(scalars, 2);
    }
    close_factors(&self);
    return result;
}

static int saxpy_into(const gm_array *y, const gmpy_operand operands[2])
{
    scaled first;
    gm_term second = gm_term_array(y, y->dtype);
    return check_scalar(&operands[0], "alpha") || scale(&first, &operands[0], &operands[1])
               ? -1
               : assign_sum(y, first.product, &second, "saxpy");
}

static PyObject *saxpy(PyObject *module, PyObject *arguments, PyObject *keywords)
{
    PyObject *given[3], *result = nullptr;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "OOO:saxpy",
                                     GMPY_KEYWORDS("alpha", "x", "y"), &given[0], &given[1],
                                     &given[2]))
        return nullptr;
    PyObject *device = gmpy_streaming_device(given, 3);
    if (device && is_destination(given[2]))
        return gmpy_call_hook("stream_saxpy", "(OOOO)", device, given[0], given[1], given[2]);
    gm_context *context = gmpy_common_context(given, 3);
    gmpy_operand operands[2];
    gmpy_destination destination;
    if (!context || gmpy_operands_open(operands, given, 2, context))
        return nullptr;
    if (!gmpy_destination_open(&destination, given[2], context, true))
        result = gmpy_destination_close(&destination,
                                        saxpy_into(gmpy_array(destination.matrix), operands));
    gmpy_operands_close(operands, 2);
    return result;
}

#define PRECISION_DOC                                                                             \
    "precision=None takes the fastest way that loses no accuracy. 'native' forces the vendor's\n" \
    "library, and 'tf32' lets it round float32 inputs to 11 bits."

PyMethodDef gmpy_matmul_functions[] = {
    GMPY_WITH_KEYWORDS(
        "matmul", matmul,
        "matmul(a, b, out=None, precision=None, *, dtype=None)\n--\n\n"
        "The matrix product a @ b, with NumPy's rules for vectors and stacks.\n\n" PRECISION_DOC),
    GMPY_WITH_KEYWORDS("gemm", gemm,
                       "gemm(a, b, c, alpha=1, beta=0, precision=None)\n--\n\n"
                       "Set c to alpha * (a @ b) + beta * c, and return it. With beta=0, c is not "
                       "read.\n\n" PRECISION_DOC),
    GMPY_WITH_KEYWORDS(
        "saxpy", saxpy,
        "saxpy(alpha, x, y)\n--\n\nSet y to alpha * x + y, for any numeric dtype, and return it."),
    {},
};
