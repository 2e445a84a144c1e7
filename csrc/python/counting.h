/* Counts references through the running interpreter's functions.
 *
 * One build serves every Python from 3.11, but the headers' macros suit only their own. Those of
 * 3.11 would overflow the counts of immortal objects, and those of 3.12 return None uncounted. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#undef Py_NewRef
#undef Py_INCREF
#undef Py_DECREF
#undef Py_XDECREF
#undef Py_RETURN_NONE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED

#define Py_NewRef(object) Py_NewRef((PyObject *)(object))
#define Py_INCREF(object) Py_IncRef((PyObject *)(object))
#define Py_DECREF(object) Py_DecRef((PyObject *)(object))
#define Py_XDECREF Py_DECREF
#define Py_RETURN_NONE return Py_NewRef(Py_None)
#define Py_RETURN_FALSE return Py_NewRef(Py_False)
#define Py_RETURN_NOTIMPLEMENTED return Py_NewRef(Py_NotImplemented)
