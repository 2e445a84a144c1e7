/* The module gpumat._core. */
#define GMPY_IMPORTS_NUMPY
#include "python/binding.h"

gmpy_state gmpy;

static int make_state(PyObject *module)
{
    if (PyArray_ImportNumPyAPI() < 0 || !(gmpy.numpy = PyImport_ImportModule("numpy")) ||
        !(gmpy.hooks = PyDict_New()) || PyModule_AddObjectRef(module, "_hooks", gmpy.hooks) < 0 ||
        !(gmpy.functions = PyDict_New()) ||
        PyModule_AddObjectRef(module, "_functions", gmpy.functions) < 0)
        return -1;
    for (int dtype = 0; dtype < GM_DTYPE_COUNT; dtype++)
        if (!(gmpy.descrs[dtype] = (PyArray_Descr *)PyObject_CallMethod(gmpy.numpy, "dtype", "s",
                                                                        gm_dtypes[dtype].name)))
            return -1;

    PyObject *contextvars = PyImport_ImportModule("contextvars");
    gmpy.quiet = contextvars ? PyObject_CallMethod(contextvars, "Context", nullptr) : nullptr;
    Py_XDECREF(contextvars);
    PyObject *before =
        gmpy.quiet ? PyObject_CallMethod(gmpy.quiet, "run", "Ns",
                                         PyObject_GetAttrString(gmpy.numpy, "seterr"), "ignore")
                   : nullptr;
    Py_XDECREF(before);
    return before ? 0 : -1;
}

static int execute(PyObject *module)
{
    if (gmpy.numpy) {
        PyErr_SetString(PyExc_ImportError, "gpumat can be loaded only once in a process");
        return -1;
    }
    if (make_state(module) || gmpy_runtime_init(module) || gmpy_device_init(module) ||
        gmpy_matrix_init(module) || gmpy_operands_init() || gmpy_own_ufuncs_init() ||
        gmpy_ufunc_init(module) || gmpy_kernel_init(module) || gmpy_primitives_init(module))
        return -1;
    PyMethodDef *tables[] = {
        gmpy_create_functions,      gmpy_convert_functions,  gmpy_order_functions,
        gmpy_inquiry_functions,     gmpy_operator_functions, gmpy_view_functions,
        gmpy_reduce_functions,      gmpy_matmul_functions,   gmpy_forward_functions,
        gmpy_primitive_functions,   gmpy_dlpack_functions,   gmpy_cuda_interface_functions,
        gmpy_cuda_module_functions, gmpy_streaming_functions};
    for (int i = 0; i < GM_COUNT(tables); i++)
        if (PyModule_AddFunctions(module, tables[i]) < 0)
            return -1;
    return 0;
}

PyMODINIT_FUNC PyInit__core()
{
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, (void *)execute}, {0, nullptr}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "gpumat._core",
                                     .m_doc = "The C core of gpumat.", .m_slots = slots};
    return PyModuleDef_Init(&definition);
}
