/* The few primitives that the Python package composes NumPy's functions from. They run only on
 * devices with kernels, and expect the shapes that their docstrings name. */
#include "python/binding.h"

#include "jit/program.h"
#include "ops/index.h"
#include "ops/linalg.h"
#include "ops/scan.h"
#include "ops/sort.h"

/* Checks matrices against each other. `ndims` has a digit for each, or '*' for any number of axes.
 */
static gm_context *shared_context(PyObject *const *matrices, const char *ndims)
{
    gm_context *context = nullptr;
    for (int i = 0; ndims[i]; i++) {
        if (i && matrices[i] == Py_None)
            continue;
        if (!gmpy_is_matrix(matrices[i]) ||
            (ndims[i] != '*' && gmpy_array(matrices[i])->layout.ndim != ndims[i] - '0')) {
            PyErr_Format(PyExc_TypeError, "argument %d must be a DeviceMatrix of %c dimensions", i,
                         ndims[i]);
            return nullptr;
        }
        context = context ? context : gmpy_context(matrices[i]);
        if (gmpy_context(matrices[i]) != context) {
            gmpy_raise(gm_fail_mixed_devices(context, gmpy_context(matrices[i])));
            return nullptr;
        }
    }
    if (context && context->runs_kernels)
        return context;
    PyErr_SetString(PyExc_TypeError, "the primitives do not run on cpu");
    return nullptr;
}

static const gm_array *optional(PyObject *matrix)
{
    return matrix == Py_None ? nullptr : gmpy_array(matrix);
}

/* With `is_outer`, the indices get new last axes, so that the array's other axes follow theirs. */
static int parse_selection(gm_selection *out, PyObject *array, PyObject *indices, bool is_outer)
{
    out->array = gmpy_array(array);
    out->count = (int)gm_min(PyTuple_Size(indices), GM_MAX_DIMS + 1);
    if (out->count < 1 || out->count > out->array->layout.ndim) {
        PyErr_Format(PyExc_IndexError, "too many indices for a matrix of %d dimensions",
                     out->array->layout.ndim);
        return -1;
    }
    for (int i = 0; i < out->count; i++) {
        PyObject *index = PyTuple_GetItem(indices, i);
        int added = is_outer ? out->array->layout.ndim - out->count : 0;
        if (!shared_context((PyObject *[]){index, array}, "**") ||
            gmpy_check_ndim(gmpy_array(index)->layout.ndim + added))
            return -1;
        out->indices[i] = *gmpy_array(index);
        while (added--)
            gm_layout_insert(&out->indices[i].layout, out->indices[i].layout.ndim);
    }
    return 0;
}

static PyObject *check_indices(PyObject *module, PyObject *arguments)
{
    PyObject *indices;
    long long length;
    int axis;
    gm_context *context = PyArg_ParseTuple(arguments, "OLi", &indices, &length, &axis)
                              ? shared_context(&indices, "*")
                              : nullptr;
    if (!context || GMPY_RUN(context, gm_check_indices(gmpy_array(indices), length, axis)))
        return nullptr;
    const gm_array *array = gmpy_array(indices);
    const gm_bounds *bounds = &array->buffer->bounds;
    bool repeats = false;
    for (int i = 0; i < array->layout.ndim; i++)
        repeats |= !array->layout.strides[i] && array->layout.shape[i] > 1;
    return PyBool_FromLong(bounds->are_known && bounds->are_distinct && array->layout.ndim == 1 &&
                           !repeats);
}

static PyObject *promise_bounds(PyObject *module, PyObject *arguments)
{
    PyObject *matrix;
    long long lowest, highest;
    int are_distinct = false;
    if (!PyArg_ParseTuple(arguments, "O!LL|p", gmpy.matrix_type, &matrix, &lowest, &highest,
                          &are_distinct))
        return nullptr;
    const gm_array *array = gmpy_array(matrix);
    if (gm_array_is_whole(array) && !array->buffer->is_shared)
        array->buffer->bounds = (gm_bounds){true, are_distinct, array->dtype, lowest, highest};
    return Py_NewRef(matrix);
}

static PyObject *gather(PyObject *module, PyObject *arguments)
{
    PyObject *array, *indices;
    int is_outer;
    gm_selection selection;
    gm_array result;
    if (!PyArg_ParseTuple(arguments, "O!O!p", gmpy.matrix_type, &array, &PyTuple_Type, &indices,
                          &is_outer) ||
        parse_selection(&selection, array, indices, is_outer) ||
        GMPY_RUN(gmpy_context(array), gm_gather(&result, &selection)))
        return nullptr;
    return gmpy_wrap(&result);
}

static PyObject *fetch(PyObject *module, PyObject *arguments)
{
    PyObject *given[2], *indices;
    gm_selection selection;
    if (!PyArg_ParseTuple(arguments, "OOO!", &given[0], &given[1], &PyTuple_Type, &indices) ||
        !shared_context(given, "**") || gmpy_check_writable(given[0]) ||
        parse_selection(&selection, given[1], indices, true) ||
        GMPY_RUN(gmpy_context(given[0]), gm_fetch(gmpy_array(given[0]), &selection)))
        return nullptr;
    Py_RETURN_NONE;
}

static PyObject *scatter(PyObject *module, PyObject *arguments)
{
    PyObject *given[] = {nullptr, nullptr, Py_None}, *indices;
    int is_outer, mode = GM_SCATTER_STORE;
    gm_selection selection;
    if (!PyArg_ParseTuple(arguments, "OO!pO|Oi", &given[0], &PyTuple_Type, &indices, &is_outer,
                          &given[1], &given[2], &mode) ||
        !shared_context(given, "***") || gmpy_check_writable(given[0]) ||
        parse_selection(&selection, given[0], indices, is_outer) ||
        GMPY_RUN(gmpy_context(given[0]), gm_scatter(&selection, gmpy_array(given[1]),
                                                    optional(given[2]), (gm_scatter_mode)mode)))
        return nullptr;
    Py_RETURN_NONE;
}

static PyObject *scan(PyObject *module, PyObject *arguments)
{
    PyObject *given[] = {nullptr, Py_None}, *ufunc, *descr;
    gm_dtype dtype;
    gm_array result;
    if (!PyArg_ParseTuple(arguments, "O!OO|O", gmpy.ufunc_type, &ufunc, &given[0], &descr,
                          &given[1]) ||
        !shared_context(given, "31") || gmpy_parse_dtype(&dtype, descr))
        return nullptr;
    gm_op op = gmpy_ufunc_op(ufunc);
    if (gm_ops[op].inputs != 2 || !gm_op_formula(op, dtype))
        return PyErr_Format(PyExc_TypeError, "%s cannot be accumulated in %s", gm_ops[op].name,
                            gm_dtypes[dtype].name);
    if (GMPY_RUN(gmpy_context(given[0]), gm_scan(&result, gmpy_array(given[0]), op,
                                                 gm_compute_dtype(dtype), optional(given[1]))))
        return nullptr;
    return gmpy_wrap(&result);
}

static PyObject *sort(PyObject *module, PyObject *arguments)
{
    PyObject *rows;
    int is_indexed;
    gm_array items, positions;
    if (!PyArg_ParseTuple(arguments, "Op", &rows, &is_indexed) || !shared_context(&rows, "2") ||
        GMPY_RUN(gmpy_context(rows),
                 gm_sort(&items, is_indexed ? &positions : nullptr, gmpy_array(rows))))
        return nullptr;
    return Py_BuildValue("NN", gmpy_wrap(&items),
                         is_indexed ? gmpy_wrap(&positions) : Py_NewRef(Py_None));
}

static PyObject *search(PyObject *module, PyObject *arguments)
{
    PyObject *given[2];
    int from_right;
    gm_array result;
    if (!PyArg_ParseTuple(arguments, "OOp", &given[0], &given[1], &from_right) ||
        !shared_context(given, "11") ||
        GMPY_RUN(gmpy_context(given[0]),
                 gm_search(&result, gmpy_array(given[0]), gmpy_array(given[1]), from_right)))
        return nullptr;
    return gmpy_wrap(&result);
}

static PyObject *small_linalg_fits(PyObject *module, PyObject *arguments)
{
    PyObject *descr;
    long long n, sides;
    gm_dtype dtype;
    if (!PyArg_ParseTuple(arguments, "OLL", &descr, &n, &sides) || gmpy_parse_dtype(&dtype, descr))
        return nullptr;
    return PyBool_FromLong(gm_small_linalg_fits(dtype, n, sides));
}

static PyObject *small_linalg(PyObject *module, PyObject *arguments)
{
    PyObject *given[4];
    int task;
    if (!PyArg_ParseTuple(arguments, "iOOOO", &task, &given[0], &given[1], &given[2], &given[3]) ||
        !shared_context(given, "3331") ||
        GMPY_RUN(gmpy_context(given[0]),
                 gm_small_linalg(gmpy_array(given[2]), gmpy_array(given[3]), (gm_small_task)task,
                                 gmpy_array(given[0]), gmpy_array(given[1]))))
        return nullptr;
    Py_RETURN_NONE;
}

static PyObject *factorize(PyObject *module, PyObject *arguments)
{
#define ROUTINE_NAME(name) #name,
    static const char *const names[] = {GM_ROUTINES(ROUTINE_NAME)};
    PyObject *given[GM_MAX_FACTORS] = {Py_None, Py_None, Py_None, Py_None, Py_None};
    const char *name;
    int option, routine = 0, count = 0;
    if (!PyArg_ParseTuple(arguments, "siO|OOOO", &name, &option, given, given + 1, given + 2,
                          given + 3, given + 4) ||
        !shared_context(given, "33333"))
        return nullptr;
    while (strcmp(names[routine], name) != 0)
        if (++routine == GM_COUNT(names))
            return PyErr_Format(PyExc_ValueError, "no routine is called '%s'", name);
    const gm_array *operands[GM_MAX_FACTORS];
    for (; count < GM_MAX_FACTORS && given[count] != Py_None; count++)
        operands[count] = gmpy_array(given[count]);
    return GMPY_RUN(gmpy_context(given[0]),
                    gm_factorize((gm_routine)routine, option, operands, count))
               ? nullptr
               : Py_NewRef(Py_None);
}

static PyObject *transform(PyObject *module, PyObject *arguments)
{
    PyObject *given[2];
    int rank, is_inverse;
    if (!PyArg_ParseTuple(arguments, "OOip", &given[0], &given[1], &rank, &is_inverse) ||
        !shared_context(given, "**") ||
        GMPY_RUN(gmpy_context(given[0]),
                 gm_transform(gmpy_array(given[1]), gmpy_array(given[0]), rank, is_inverse)))
        return nullptr;
    Py_RETURN_NONE;
}

static PyObject *is_dense(PyObject *module, PyObject *matrix)
{
    if (!shared_context(&matrix, "*"))
        return nullptr;
    const gm_array *array = gmpy_array(matrix);
    gm_order order = gm_order_c();
    return PyBool_FromLong(!gm_buffer_is_padded(array->buffer) && array->layout.offset % 16 == 0 &&
                           gm_layout_is_packed(&array->layout, gm_itemsize(array->dtype), &order));
}

#define FUNCTION(name, signature, doc) \
    {"_" #name, name, METH_VARARGS, "_" #name signature "\n--\n\n" doc}

PyMethodDef gmpy_primitive_functions[] = {
    FUNCTION(check_indices, "(indices, length, axis, /)",
             "Raise IndexError unless all are in range. True if they are known to be distinct."),
    FUNCTION(promise_bounds, "(a, lowest, highest, are_distinct=False, /)",
             "Note the bounds of fresh indices, to spare checking them, and return a."),
    FUNCTION(gather, "(a, indices, is_outer, /)",
             "Pick along the first axes of a. Nothing is checked."),
    FUNCTION(fetch, "(out, a, indices, /)",
             "Gather into out by one index, and keep the items where that is -1."),
    FUNCTION(scatter, "(a, indices, is_outer, values, mask=None, mode=0, /)",
             "Write along the first axes of a, in one of the _SCATTER modes."),
    FUNCTION(scan, "(ufunc, a, dtype, heads=None, /)",
             "Accumulate along the middle one of three axes."),
    FUNCTION(sort, "(rows, is_indexed, /)",
             "The sorted rows of a matrix, and perhaps their positions, both flat."),
    FUNCTION(search, "(sorted, wanted, from_right, /)", "Binary search among vectors of one type."),
    FUNCTION(small_linalg_fits, "(dtype, n, sides, /)",
             "Whether _small_linalg takes matrices of this size."),
    FUNCTION(small_linalg, "(task, a, b, x, failures, /)",
             "Solve (0), invert (1), find pivots (2) or Cholesky factors (3) of a stack."),
    FUNCTION(factorize, "(routine, option, /, *stacks)",
             "Run a vendor's routine on the transposes of the stacks."),
    FUNCTION(transform, "(a, out, rank, is_inverse, /)",
             "The unscaled Fourier transform of a dense array's last axes."),
    {"_is_dense", is_dense, METH_O,
     "_is_dense(a, /)\n--\n\nWhether a is aligned, in C order and without padding."},
    {},
};

int gmpy_primitives_init(PyObject *module)
{
    bool failed = PyModule_AddIntConstant(module, "_SCATTER_ADD", GM_SCATTER_ADD) ||
                  PyModule_AddIntConstant(module, "_SCATTER_MAX", GM_SCATTER_MAX) ||
                  PyModule_AddIntConstant(module, "_SCATTER_LAST", GM_SCATTER_LAST) ||
                  PyModule_AddIntConstant(module, "_MOST_ORDERED_WRITES", GM_MAP_SINGLES);
    return failed ? -1 : 0;
}
