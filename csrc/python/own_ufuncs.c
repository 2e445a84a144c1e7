/* NumPy ufuncs for the operations that NumPy lacks. They settle types for every device, and do the
 * work on cpu, from the same formulas that the kernels use. */
#include "python/binding.h"

#include <numpy/ufuncobject.h>
#include <tgmath.h>

#include "kernels/sources.h"

typedef uint64_t u64;
#define INLINE static inline
#define CALLED static
#define UNROLL
#define HAS_FLOAT64 1
#undef cospi /* which only the newest C libraries have */
#undef rsqrt
#define cospi(x) cos(M_PI *(x))
#define rsqrt(x) (1 / sqrt(x))
#include "kernels/random.h"

/* Inputs that a formula does not have are the first one again. */
#define DEFINE_LOOP(name, inputs, A, B, RESULT, formula)                                     \
    static void name(char **data, const npy_intp *size, const npy_intp *steps, void *unused) \
    {                                                                                        \
        typedef RESULT T [[maybe_unused]];                                                   \
        const int second = (inputs) > 1, third = (inputs) > 2 ? 2 : second;                  \
        for (npy_intp i = 0; i < *size; i++) {                                               \
            const A a = *(A *)(data[0] + i * steps[0]);                                      \
            const B b [[maybe_unused]] = *(B *)(data[second] + i * steps[second]);           \
            const B c [[maybe_unused]] = *(B *)(data[third] + i * steps[third]);             \
            *(RESULT *)(data[inputs] + i * steps[inputs]) = formula;                         \
        }                                                                                    \
    }

#define SPECIAL_LOOPS(X, name, inputs, formula)                   \
    DEFINE_LOOP(name##_f32, inputs, float, float, float, formula) \
    DEFINE_LOOP(name##_f64, inputs, double, double, double, formula)
#define DRAW_LOOP(X, name, inputs, type, formula) \
    DEFINE_LOOP(name##_loop, inputs, u64, type, type, formula)

GM_SPECIAL_FORMULAS(SPECIAL_LOOPS, )
GM_DRAW_FORMULAS(DRAW_LOOP, )

#define NUMBER_OF(type) _Generic((type)0, u64: NPY_UINT64, double: NPY_DOUBLE)
#define SPECIAL_ROW(X, name, inputs, formula)                                              \
    {GM_OP_##name,                                                                         \
     2,                                                                                    \
     {name##_f64, name##_f32},                                                             \
     {NPY_DOUBLE, NPY_DOUBLE, (inputs) > 1 ? NPY_DOUBLE : NPY_FLOAT, NPY_FLOAT, NPY_FLOAT, \
      NPY_FLOAT}},
#define DRAW_ROW(X, name, inputs, type, formula) \
    {GM_OP_##name,                               \
     1,                                          \
     {name##_loop},                              \
     {NPY_UINT64, NUMBER_OF(type), NUMBER_OF(type), NUMBER_OF(type)}},

int gmpy_own_ufuncs_init()
{
    static struct {
        gm_op op;
        int count;
        PyUFuncGenericFunction loops[2];
        char types[6]; /* each loop's inputs and result, one loop after the other */
    } rows[] = {GM_SPECIAL_FORMULAS(SPECIAL_ROW, ) GM_DRAW_FORMULAS(DRAW_ROW, )};
    if (PyUFunc_ImportUFuncAPI() < 0)
        return -1;
    for (int i = 0; i < GM_COUNT(rows); i++) {
        const gm_op_info *op = &gm_ops[rows[i].op];
        PyObject *ufunc =
            PyUFunc_FromFuncAndData(rows[i].loops, nullptr, rows[i].types, rows[i].count,
                                    op->inputs, 1, PyUFunc_None, op->name, nullptr, 0);
        if (!ufunc)
            return -1;
        gmpy_numpy_ops[rows[i].op] = (gmpy_numpy_op){ufunc, 0, 1};
    }
    return 0;
}
