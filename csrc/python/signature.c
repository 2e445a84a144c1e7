/* The parameters of a user's kernel, and checking a call's arguments against them. */
#include "python/signature.h"

#include "array/evaluate.h"

void gmpy_signature_close(gmpy_signature *self)
{
    PyMem_Free(self->parameters);
    Py_XDECREF(self->owner);
}

int gmpy_signature_open(gmpy_signature *self, PyObject *description)
{
    PyObject *rows;
    *self = (gmpy_signature){.owner = Py_NewRef(description)};
    if (!PyArg_ParseTuple(description, "UiO!", &self->name, &self->positions, &PyTuple_Type, &rows))
        return -1;
    self->count = (int)PyTuple_Size(rows);
    if (self->count >= GM_MAX_ARGUMENTS) {
        PyErr_Format(PyExc_ValueError, "%U has %d parameters, and the limit is %d", self->name,
                     self->count, GM_MAX_ARGUMENTS - 1);
        return -1;
    }
    if (!(self->parameters = PyMem_Calloc((size_t)self->count + 1, sizeof *self->parameters))) {
        PyErr_NoMemory();
        return -1;
    }
    for (int i = 0; i < self->count; i++) {
        gmpy_parameter *parameter = &self->parameters[i];
        PyObject *dtype;
        if (!PyArg_ParseTuple(PyTuple_GetItem(rows, i), "UiOOiipi", &parameter->name,
                              &parameter->position, &parameter->field, &dtype, &parameter->variable,
                              &parameter->rank, &parameter->is_const, &parameter->nbytes) ||
            ((parameter->is_typed = dtype != Py_None) &&
             gmpy_parse_dtype(&parameter->dtype, dtype)))
            return -1;
    }
    return 0;
}

/* Raises an error about a parameter. */
#define REFUSE(kind, self, i, format, ...)                             \
    (PyErr_Format(kind, "%U: %U " format, (self)->signature->name,     \
                  (self)->signature->parameters[i].name, __VA_ARGS__), \
     -1)

static int fetch_objects(gmpy_call *self, PyObject *arguments)
{
    const gmpy_signature *signature = self->signature;
    if (PyTuple_Size(arguments) != signature->positions) {
        PyErr_Format(PyExc_TypeError, "%U takes %d arguments, but got %zd", signature->name,
                     signature->positions, PyTuple_Size(arguments));
        return -1;
    }
    for (; self->count < signature->count; self->count++) {
        const gmpy_parameter *parameter = &signature->parameters[self->count];
        PyObject *given = PyTuple_GetItem(arguments, parameter->position);
        if (!given)
            return -1;
        PyObject *object = parameter->field == Py_None ? Py_NewRef(given)
                                                       : PyObject_GetAttr(given, parameter->field);
        if (!object && PyErr_ExceptionMatches(PyExc_AttributeError))
            return REFUSE(PyExc_TypeError, self, self->count,
                          "is missing from the %R that was given", Py_TYPE(given));
        self->objects[self->count] = object ? gmpy_recognize(object) : nullptr;
        self->matrices[self->count] = nullptr;
        Py_XDECREF(object);
        if (!self->objects[self->count])
            return -1;
    }
    return 0;
}

/* The type that the parameter must have, if that is settled yet. */
static const gm_dtype *wanted_dtype(const gmpy_call *self, const gmpy_parameter *parameter)
{
    if (parameter->is_typed)
        return &parameter->dtype;
    return parameter->variable >= 0 && self->variables[parameter->variable] != GM_DTYPE_COUNT
               ? &self->variables[parameter->variable]
               : nullptr;
}

static int check_matrix(gmpy_call *self, int i, gm_dtype dtype, int ndim, bool is_readonly)
{
    const gmpy_parameter *parameter = &self->signature->parameters[i];
    const gm_dtype *wanted = wanted_dtype(self, parameter);
    if (wanted && *wanted != dtype)
        return REFUSE(PyExc_TypeError, self, i, "must be %s, not %s", gm_dtypes[*wanted].name,
                      gm_dtypes[dtype].name);
    if (parameter->rank != GMPY_ANY_RANK && parameter->rank != ndim)
        return REFUSE(PyExc_TypeError, self, i, "must have %d dimension(s), not %d",
                      parameter->rank, ndim);
    if (is_readonly && !parameter->is_const)
        return REFUSE(PyExc_ValueError, self, i, "is read-only, %s", "but is not declared const");
    if (parameter->variable >= 0)
        self->variables[parameter->variable] = dtype;
    return 0;
}

/* Checks the argument, and leaves a matrix or an ndarray in its place. */
static int take_array(gmpy_call *self, int i)
{
    const gmpy_parameter *parameter = &self->signature->parameters[i];
    PyObject *object = self->objects[i];
    if (gmpy_is_matrix(object)) {
        const gm_array *array = gmpy_array(object);
        return check_matrix(self, i, array->dtype, array->layout.ndim,
                            ((gmpy_matrix *)object)->is_readonly);
    }
    if (PyArray_IsAnyScalar(object) || (!parameter->is_const && !PyArray_Check(object)))
        return REFUSE(PyExc_TypeError, self, i, "must be a DeviceMatrix or a NumPy array, not %R",
                      Py_TYPE(object));
    PyArrayObject *host =
        gmpy_host_array(object, PyArray_Check(object) ? nullptr : wanted_dtype(self, parameter));
    if (!host)
        return -1;
    self->objects[i] = (PyObject *)host;
    Py_DECREF(object);
    gm_dtype dtype = GM_BOOL;
    gmpy_find_dtype(&dtype, PyArray_DESCR(host));
    return check_matrix(self, i, dtype, PyArray_NDIM(host), !PyArray_ISWRITEABLE(host));
}

/* The order of bool, integers, reals and complex numbers. */
static int breadth_of(gm_dtype dtype)
{
    return (dtype != GM_BOOL) + gm_is_inexact(dtype) + gm_is_complex(dtype);
}

static int take_bytes(gmpy_call *self, int i)
{
    const gmpy_parameter *parameter = &self->signature->parameters[i];
    PyObject *object = self->objects[i];
    PyObject *bytes = PyObject_CheckBuffer(object) ? PyBytes_FromObject(object) : nullptr;
    if (!bytes || PyBytes_Size(bytes) != parameter->nbytes) {
        Py_XDECREF(bytes);
        return REFUSE(PyExc_TypeError, self, i,
                      "must be %d bytes, such as a NumPy or ctypes struct, not %R",
                      parameter->nbytes, object);
    }
    self->objects[i] = bytes;
    Py_DECREF(object);
    self->arguments[i].bytes = PyBytes_AsString(bytes);
    return 0;
}

static int take_scalar(gmpy_call *self, int i)
{
    const gmpy_parameter *parameter = &self->signature->parameters[i];
    PyObject *object = self->objects[i];
    gm_argument *argument = &self->arguments[i];
    *argument = (gm_argument){};
    if (!parameter->is_typed && parameter->variable < 0)
        return take_bytes(self, i);

    gm_dtype dtype = PyBool_Check(object)           ? GM_BOOL
                     : PyLong_Check(object)         ? GM_INT64
                     : PyFloat_Check(object)        ? GM_FLOAT64
                     : PyComplex_CheckExact(object) ? GM_COMPLEX128
                                                    : GM_DTYPE_COUNT;
    if (dtype ==
        GM_DTYPE_COUNT) { /* as a Python number, a value too large is refused, not wrapped */
        bool is_single =
            gmpy_is_matrix(object) ? !gmpy_array(object)->layout.ndim : PyArray_CheckScalar(object);
        PyObject *own = is_single ? PyObject_GetAttrString(object, "dtype") : nullptr;
        bool is_number = own && gmpy_find_dtype(&dtype, (PyArray_Descr *)own);
        Py_XDECREF(own);
        if (!is_number)
            return REFUSE(PyExc_TypeError, self, i, "must be a number, not %R", Py_TYPE(object));
        if (!(object = PyObject_CallMethod(object, "item", nullptr)))
            return -1;
        Py_DECREF(self->objects[i]);
        self->objects[i] = object;
    }
    const gm_dtype *wanted = wanted_dtype(self, parameter);
    if (!wanted)
        self->variables[parameter->variable] = dtype;
    else if (breadth_of(dtype) > breadth_of(*wanted))
        return REFUSE(PyExc_TypeError, self, i, "must be %s, which cannot hold %R",
                      gm_dtypes[*wanted].name, object);
    dtype = wanted ? *wanted : dtype;
    argument->nbytes = gm_itemsize(dtype);
    return gmpy_pack_scalar(&argument->scalar, dtype, object);
}

static bool is_written_back(const gmpy_call *self, int i)
{
    const gmpy_parameter *parameter = &self->signature->parameters[i];
    return parameter->rank && !parameter->is_const && !gmpy_is_matrix(self->objects[i]);
}

/* Each comes back whole, so one would undo the writes to the other. */
static int check_apart(const gmpy_call *self, int i)
{
    for (int j = 0; j < i; j++) {
        if (!is_written_back(self, j))
            continue;
        PyObject *answer = PyObject_CallMethod(gmpy.numpy, "shares_memory", "OO", self->objects[i],
                                               self->objects[j]);
        int shares = answer ? PyObject_IsTrue(answer) : -1;
        Py_XDECREF(answer);
        if (shares)
            return shares < 0 ? -1
                              : REFUSE(PyExc_ValueError, self, i,
                                       "and %U are NumPy arrays that overlap, and neither is const",
                                       self->signature->parameters[j].name);
    }
    return 0;
}

static int place_array(gmpy_call *self, int i)
{
    PyObject *object = self->objects[i], *matrix;
    PyArrayObject *host = (PyArrayObject *)object;
    if (gmpy_is_matrix(object)) {
        matrix = gmpy_as_matrix(object, self->context);
    } else if (is_written_back(self, i) && check_apart(self, i)) {
        return -1;
    } else {
        bool is_dense = self->signature->parameters[i].rank == GMPY_ANY_RANK;
        gm_dtype dtype = GM_BOOL;
        gmpy_find_dtype(&dtype, PyArray_DESCR(host));
        matrix = gmpy_upload(self->context, host, dtype, is_dense ? "C" : nullptr);
        if (matrix && is_dense && GMPY_RUN(self->context, gm_array_unpad(gmpy_array(matrix))))
            Py_CLEAR(matrix);
    }
    self->matrices[i] = matrix;
    self->arguments[i] = (gm_argument){matrix ? gmpy_array(matrix) : nullptr,
                                       !self->signature->parameters[i].is_const};
    return matrix ? 0 : -1;
}

int gmpy_call_open(gmpy_call *self, const gmpy_signature *signature, PyObject *arguments,
                   gm_context *context)
{
    self->signature = signature;
    self->count = 0;
    for (int i = 0; i < GMPY_MAX_VARIABLES; i++)
        self->variables[i] = GM_DTYPE_COUNT;
    if (fetch_objects(self, arguments) ||
        !(self->context = context ? context : gmpy_common_context(self->objects, self->count)))
        return -1;
    /* Arrays settle the type parameters before lists do, and those before scalars. */
    const gmpy_parameter *parameters = signature->parameters;
    for (int turn = 0; turn < 3; turn++) {
        for (int i = 0; i < self->count; i++) {
            bool is_list = PyList_Check(self->objects[i]) || PyTuple_Check(self->objects[i]);
            if (turn == (parameters[i].rank ? is_list : 2) &&
                (parameters[i].rank ? take_array : take_scalar)(self, i))
                return -1;
        }
    }
    for (int i = 0; i < self->count; i++)
        if (parameters[i].rank && place_array(self, i))
            return -1;
    return 0;
}

PyObject *gmpy_call_close(gmpy_call *self, int result)
{
    for (int i = 0; i < self->count; i++) {
        if (!result && is_written_back(self, i))
            result = gmpy_download_into((PyArrayObject *)self->objects[i],
                                        gmpy_array(self->matrices[i]), 0);
        Py_XDECREF(self->matrices[i]);
        Py_DECREF(self->objects[i]);
    }
    return result ? nullptr : Py_NewRef(Py_None);
}
