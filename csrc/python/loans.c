/* Matrices over memory that another library has lent us. */
#include "python/binding.h"

typedef struct loan {
    struct loan *next;
    gm_context *context;
    void (*repay)(void *lender);
    void *lender;
} loan;

void *gmpy_ended_loans;

/* The core may be in the middle of a call, so the lender's code has to wait until it is out. */
static void end_loan(void *ended)
{
    ((loan *)ended)->next = gmpy_ended_loans;
    gmpy_ended_loans = ended;
}

void gmpy_repay_loans()
{
    for (loan *ended; (ended = gmpy_ended_loans) && !ended->context->is_held;) {
        gmpy_ended_loans = ended->next;
        PyObject *type, *value, *traceback;
        PyErr_Fetch(&type, &value, &traceback);
        /* The lender may reuse the memory on any stream, so our work on it must be over. */
        gm_context *context = ended->context;
        if (context->runs_kernels && context->kernels.is_busy && !gm_context_enter(context)) {
            GM_UNLOCKED(context->kernels.is_busy = context->device->ops->wait(context->device));
            gm_context_leave(context);
        }
        ended->repay(ended->lender);
        PyMem_Free(ended);
        PyErr_Restore(type, value, traceback);
    }
}

const char *gmpy_loan_problem(const gmpy_loan *offer)
{
    const gm_layout *layout = &offer->layout;
    int64_t itemsize = gm_itemsize(offer->dtype), reach = 0,
            bits = (int64_t)(uintptr_t)offer->address;
    for (int axis = 0; axis < layout->ndim; axis++) {
        int64_t length;
        if (layout->strides[axis] == INT64_MIN ||
            ckd_mul(&length, gm_abs(layout->strides[axis]), layout->shape[axis]) ||
            ckd_add(&reach, reach, length))
            return "has impossible strides";
        bits |= layout->shape[axis] > 1 ? layout->strides[axis] : 0;
    }
    if (!offer->address && gm_layout_size(layout))
        return "has no memory";
    return offer->context->runs_kernels && bits % itemsize ? "is not aligned to its items"
                                                           : nullptr;
}

PyObject *gmpy_borrow(const gmpy_loan *offer, void (*repay)(void *lender), void *lender)
{
    loan *kept = PyMem_Malloc(sizeof *kept);
    if (!kept) {
        repay(lender);
        return PyErr_NoMemory();
    }
    *kept = (loan){nullptr, offer->context, repay, lender};

    /* Kernels tell alignment from the offset, so the handle is the address rounded down. */
    gm_layout layout = offer->layout;
    layout.offset = (int64_t)((uintptr_t)offer->address % 256);
    gm_block *block;
    gm_array array;
    if (gmpy_check(gm_pool_borrow(&block, &offer->context->memory, offer->address - layout.offset,
                                  0, end_loan, kept))) {
        end_loan(kept);
        return nullptr;
    }
    gm_status status = gm_array_adopt(&array, offer->context, offer->dtype, &layout, block);
    if (status) {
        gmpy_raise(status);
        return nullptr;
    }
    gm_buffer_note_shared(array.buffer);
    gmpy_matrix *matrix = (gmpy_matrix *)gmpy_wrap(&array);
    if (matrix) {
        matrix->is_view = true;
        matrix->is_readonly = offer->is_readonly;
    }
    return (PyObject *)matrix;
}

PyObject *gmpy_recognize(PyObject *object)
{
    if (gmpy_is_matrix(object) || PyArray_Check(object) || PyList_Check(object) ||
        PyTuple_Check(object) || PyArray_IsAnyScalar(object))
        return Py_NewRef(object);
    return gmpy_call_hook("recognize", "(O)", object);
}
