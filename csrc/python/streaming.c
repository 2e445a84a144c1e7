/* When work on NumPy's arrays runs in tiles, and what gpumat/_pipeline.py needs for that. */
#include "python/binding.h"

#include "array/transfer.h"
#include "ops/matmul/matmul.h"

/* From the first size on, overlapping transfers repays the steps in Python. cpu has none to
 * overlap: there tiles bound NumPy's temporaries, and let Ctrl-C through. */
static const int64_t overlapped_bytes = 96 * GM_MIB, cpu_bytes = GM_GIB, least_bytes = 16 * GM_KIB;

static int64_t room_in(const gm_context *context)
{
    const gm_pool *pool = &context->memory;
    return gm_max((context->runs_kernels ? gm_pool_capacity(pool) : pool->limit) - pool->used, 0);
}

PyObject *gmpy_streaming_device(PyObject *const *operands, int count)
{
    double nbytes = 0;
    for (int i = 0; i < count; i++)
        if (operands[i] && PyArray_Check(operands[i]))
            nbytes += (double)PyArray_NBYTES((PyArrayObject *)operands[i]);
    gm_context *context =
        nbytes < (double)least_bytes ? nullptr : gmpy_common_context(operands, count);
    if (!context) {
        PyErr_Clear(); /* the usual road will fail to find the device too */
        return nullptr;
    }
    int64_t most =
        gm_min(context->runs_kernels ? overlapped_bytes : cpu_bytes, room_in(context) / 4);
    return nbytes < (double)most ? nullptr : context->host_object;
}

static PyObject *room(PyObject *module, PyObject *device)
{
    gm_context *context = gmpy_parse_device(device);
    return !context || GMPY_RUN(context, gm_pool_measure(&context->memory))
               ? nullptr
               : PyLong_FromLongLong(room_in(context));
}

static PyObject *product_shape(PyObject *module, PyObject *arguments)
{
    PyObject *given[3];
    gm_layout a, b, c;
    if (!PyArg_ParseTuple(arguments, "OOO", &given[0], &given[1], &given[2]) ||
        gmpy_parse_shape(&a, given[0]) || gmpy_parse_shape(&b, given[1]) ||
        (given[2] == Py_None ? gmpy_check(gm_matmul_shape(&c, &a, &b))
                             : gmpy_parse_shape(&c, given[2]) ||
                                   gmpy_check(gm_matmul_check_destination(&c, &a, &b))))
        return nullptr;
    return gmpy_tuple_of(c.shape, c.ndim);
}

static PyObject *mark(PyObject *module, PyObject *device)
{
    gm_context *context = gmpy_parse_device(device);
    int64_t made = 0;
    if (!context || (context->runs_kernels && GMPY_RUN(context, gm_set_mark(&made, context))))
        return nullptr;
    return PyLong_FromLongLong(made);
}

static PyObject *transfer(PyObject *module, PyObject *arguments)
{
    PyObject *matrix, *host;
    int uploads;
    long long after;
    if (!PyArg_ParseTuple(arguments, "O!O!pL", gmpy.matrix_type, &matrix, &PyArray_Type, &host,
                          &uploads, &after) ||
        (uploads ? gmpy_upload_into(gmpy_array(matrix), (PyArrayObject *)host, after)
                 : gmpy_download_into((PyArrayObject *)host, gmpy_array(matrix), after)))
        return nullptr;
    Py_RETURN_NONE;
}

PyMethodDef gmpy_streaming_functions[] = {
    {"_room", room, METH_O, "_room(device, /)\n--\n\nThe bytes that new matrices could take."},
    {"_product_shape", product_shape, METH_VARARGS,
     "_product_shape(a, b, out, /)\n--\n\nThe shape of a product's destination, from the shapes of "
     "its operands and of out, which may be None."},
    {"_mark", mark, METH_O, "_mark(device, /)\n--\n\nA number for all the work launched so far."},
    {"_transfer", transfer, METH_VARARGS,
     "_transfer(a, host, uploads, mark, /)\n--\n\nCopy one to the other, beside the work that was "
     "launched since the mark."},
    {},
};
