/* Writing a program's source: its arithmetic, and the definitions that the loops in
 * kernels/map.cl and kernels/reduce.cl build on. */
#include <stdio.h>
#include <string.h>

#include "jit/codegen.h"

static const char *type_name(gm_dtype dtype)
{
    return gm_dtypes[dtype].kernel;
}

/* Defines the names that formulas and the math files use, until `leave_type`. */
static void enter_type(gm_writer *out, gm_dtype dtype, bool needs_library)
{
    gm_text_printf(out->text, "#define T %s\n#define R %s\n#define U %s\n",
                   type_name(gm_compute_dtype(dtype)), type_name(gm_real_dtype(dtype)),
                   gm_itemsize(dtype) > 4 ? "u64" : "u32");
    gm_text_printf(out->text, "#define F(name) name##_%s\n", type_name(dtype));
    gm_define(out->text, "BITS", 8 * (int64_t)gm_itemsize(dtype));
    if (needs_library && !out->has_library[dtype])
        gm_text_append(out->text, gm_is_complex(dtype)   ? gm_source_math_complex
                                  : gm_is_inexact(dtype) ? gm_source_math_real
                                                         : gm_source_math_integer);
    out->has_library[dtype] |= needs_library;
}

static void leave_type(gm_writer *out)
{
    gm_text_append(out->text, "#undef T\n#undef R\n#undef U\n#undef F\n#undef BITS\n");
}

/* Values keep their stored type between steps, so float16 rounds after each one, as in NumPy. */
void gm_write_operation(gm_writer *out, const char *name, gm_op op, gm_dtype result,
                        const gm_dtype *inputs)
{
    gm_dtype loop = inputs[op == GM_OP_where];
    const char *formula = gm_op_formula(op, loop);
    int count = gm_ops[op].inputs;
    if (strstr(formula, "draw_") && !out->has_random) {
        gm_text_append(out->text, gm_source_random);
        out->has_random = true;
    }
    enter_type(out, loop, strstr(formula, "F(") != nullptr);
    gm_text_printf(out->text, "INLINE %s %s(", type_name(result), name);
    for (int i = 0; i < count; i++)
        gm_text_printf(out->text, "%s%s in%d", i ? ", " : "", type_name(inputs[i]), i);
    gm_text_append(out->text, ") {");
    for (int i = 0; i < count; i++)
        gm_text_printf(out->text, " const %s %c = %s(in%d);",
                       type_name(gm_compute_dtype(inputs[i])), 'a' + i,
                       inputs[i] == GM_FLOAT16 ? "f16_to_f32" : "", i);
    gm_text_printf(out->text, " return %s(%s); }\n", result == GM_FLOAT16 ? "f32_to_f16" : "",
                   formula);
    leave_type(out);
}

/* What to wrap around a real or integer value to convert it. */
static const char *conversion(gm_dtype to, gm_dtype from)
{
    if (to == GM_FLOAT16)
        return gm_needs_float64(from) ? "f64_to_f16" : "f32_to_f16";
    if (to == GM_BOOL)
        return "0 != ";
    if (gm_is_inexact(to) || !gm_is_inexact(from))
        return "";
    return to == GM_UINT64                     ? "REAL_TO_U64"
           : to == GM_INT64 || to == GM_UINT32 ? "REAL_TO_I64"
                                               : "REAL_TO_I32";
}

void gm_write_cast(gm_writer *out, const char *name, gm_dtype to, gm_dtype from)
{
    const char *real = gm_is_complex(from)  ? "a.re"
                       : from == GM_FLOAT16 ? "f16_to_f32(a)"
                       : from == GM_BOOL    ? "(a != 0)"
                                            : "a";
    const char *imaginary = gm_is_complex(from) ? "a.im" : "0";
    const char *part = type_name(gm_real_dtype(to));
    gm_text_printf(out->text, "INLINE %s %s(%s a) { ", type_name(to), name, type_name(from));
    if (gm_is_complex(to))
        gm_text_printf(out->text, "const %s z = {(%s)%s, (%s)%s}; return z; }\n", type_name(to),
                       part, real, part, imaginary);
    else if (to == GM_BOOL && gm_is_complex(from))
        gm_text_append(out->text, "return a.re != 0 || a.im != 0; }\n");
    else
        gm_text_printf(out->text, "return %s(%s); }\n", conversion(to, from), real);
}

static int input_count(const gm_step *step)
{
    return step->code < GM_OP_COUNT ? gm_ops[step->code].inputs : step->code == GM_STEP_CAST;
}

static void write_functions(gm_writer *out)
{
    const gm_step *steps = out->key->steps;
    for (int i = 0; i < out->key->step_count; i++) {
        char name[16];
        snprintf(name, sizeof name, "step%d", i);
        gm_dtype inputs[GM_MAX_INPUTS] = {};
        for (int j = 0; j < input_count(&steps[i]); j++)
            inputs[j] = steps[steps[i].inputs[j]].dtype;
        if (steps[i].code < GM_OP_COUNT)
            gm_write_operation(out, name, steps[i].code, steps[i].dtype, inputs);
        else if (steps[i].code == GM_STEP_CAST)
            gm_write_cast(out, name, steps[i].dtype, inputs[0]);
    }
}

static void write_statement(gm_text *text, const gm_program_key *key, int number)
{
    const gm_step *step = &key->steps[number];
    const char *type = type_name(step->dtype);
    int first = step->inputs[0];
    switch (step->code) {
    case GM_STEP_LOAD: /* NumPy takes any nonzero byte for True */
        gm_text_printf(text, "const %s t%d = x%d[row].at[lane]%s;", type, number, first,
                       step->dtype == GM_BOOL ? " != 0" : "");
        break;
    case GM_STEP_SCALAR:
        gm_text_printf(text, "SCALAR(%s, t%d, p.scalars[%d], p.scalars[%d]);", type, number, first,
                       first + 1);
        break;
    case GM_STEP_PICK:
        gm_text_printf(text, "PICK(%d, %s, t%d, t%d)", step->inputs[1], type, number, first);
        break;
    case GM_STEP_PUT:
    case GM_STEP_PUT_SUM:
    case GM_STEP_PUT_MAX:
    case GM_STEP_PUT_LAST: {
        static const char *const puts[] = {"PUT(WRITE", "PUT(ADD_TO", "PUT(RAISE_TO",
                                           "PUT_LAST(WRITE"};
        gm_text_printf(text, "%s, %d, %s, t%d, t%d, t%d)", puts[step->code - GM_STEP_PUT],
                       key->operand_count - 1, type, first, step->inputs[1], step->inputs[2]);
        break;
    }
    case GM_STEP_STORE:
        gm_text_printf(text, "x%d[row].at[lane] = t%d;", step->inputs[1], first);
        break;
    default:
        gm_text_printf(text, "const %s t%d = step%d(", type, number, number);
        for (int j = 0; j < input_count(step); j++)
            gm_text_printf(text, "%st%d", j ? ", " : "", step->inputs[j]);
        gm_text_append(text, ");");
    }
}

static void write_operands(gm_writer *out, const char *list, int first, int end, bool are_states)
{
#define ACCESS_NAME(name) #name,
    static const char *const accesses[] = {GM_ACCESSES(ACCESS_NAME)};
    gm_text_printf(out->text, "#define %s(X)", list);
    for (int k = first; k < end; k++) {
        gm_dtype dtype = out->key->operands[k].dtype;
        gm_access access = out->key->operands[k].access;
        bool in_packs = access == GM_ACCESS_PACKED || access == GM_ACCESS_ACROSS;
        gm_text_printf(out->text, " X(%d, %s, %d, %s)", k, are_states ? "state" : type_name(dtype),
                       in_packs ? out->key->lanes * gm_itemsize(dtype) : 1, accesses[access]);
    }
    gm_text_append(out->text, "\n");
}

static void write_program(gm_writer *out, const char *head)
{
    const gm_program_key *key = out->key;
    gm_text *text = out->text;
    gm_text_append(text, gm_source_params);
    gm_text_printf(text, "#define HEAD %s\n", head);
    gm_define(text, "NDIM", key->ndim);
    gm_define(text, "ROWS", key->rows);
    gm_define(text, "LANES", key->lanes);
    gm_define(text, "LANE_AXIS", key->lane_axis);
    gm_define(text, "WIDE", key->wide);
    gm_define(text, "OPERANDS", key->operand_count);
    gm_define(text, "SCALAR_WORDS", key->scalar_words);
    write_operands(out, "INPUTS", 0, key->input_count, key->reduction.merging);
    write_operands(out, "OUTPUTS", key->input_count, key->operand_count, key->reduction.partial);
    write_functions(out);
    gm_text_append(text, "#define COMPUTE(row, lane)");
    for (int i = 0; i < key->step_count && !key->reduction.merging; i++) {
        gm_text_append(text, " \\\n    ");
        write_statement(text, key, i);
    }
    gm_text_append(text, "\n");
    gm_text_append(text, gm_source_access);
}

static void write_map(gm_text *text, const void *key)
{
    gm_writer out = {.text = text, .key = key};
    write_program(&out, "gm_map_head");
    gm_define(text, "TILED", out.key->tiled);
    gm_define(text, "PUTS_LAST", out.key->steps[out.key->step_count - 1].code == GM_STEP_PUT_LAST);
    gm_text_append(text, gm_source_map);
}

static void write_reduce(gm_text *text, const void *untyped_key)
{
    const gm_program_key *key = untyped_key;
    gm_writer out = {.text = text, .key = key};
    write_program(&out, "gm_reduce_head");

    gm_dtype dtype = key->reduction.dtype, pair[] = {dtype, dtype};
    gm_text_printf(text, "typedef %s value;\ntypedef %s part;\n", type_name(dtype),
                   type_name(gm_real_dtype(dtype)));
    gm_text_printf(text, "#define ITEM t%d\n#define POSITION t%d\n", key->reduction.item,
                   key->reduction.position);
    gm_define(text, "KEPT", key->reduction.kept);
    gm_define(text, "PARTIAL", key->reduction.partial);
    gm_define(text, "MERGING", key->reduction.merging);
    gm_define(text, "COMPLEX", gm_is_complex(dtype));
    if (key->reduction.finds_position) {
        gm_define(text, "POSITION_OF_BEST", 1);
        gm_define(text, "IN_ORDER", key->reduction.in_order);
        gm_write_operation(&out, "combine", key->reduction.op, GM_BOOL, pair);
        gm_write_operation(&out, "is_same", GM_OP_equal, GM_BOOL, pair);
        gm_write_operation(&out, "is_nan", GM_OP_isnan, GM_BOOL, pair);
    } else if (key->reduction.op == GM_OP_add && gm_is_inexact(dtype)) {
        gm_define(text, "COMPENSATED_SUM", 1);
        gm_write_operation(&out, "plus", GM_OP_add, dtype, pair);
        gm_write_operation(&out, "minus", GM_OP_subtract, dtype, pair);
        gm_write_operation(&out, "is_finite", GM_OP_isfinite, GM_BOOL, pair);
    } else {
        gm_define(text, "FOLD", 1);
        gm_write_operation(&out, "combine", key->reduction.op, dtype, pair);
    }
    gm_write_cast(&out, "finish", key->operands[key->input_count].dtype, dtype);
    gm_text_append(text, gm_source_reduce);
}

/* Such as "map float32: multiply, add". */
static void write_label(gm_text *text, const void *untyped_key)
{
    const gm_program_key *key = untyped_key;
    const gm_step *last = &key->steps[key->step_count - 1];
    if (last->code >= GM_STEP_STORE && last->code != GM_STEP_PICK)
        gm_text_printf(text, "%s %s", last->code == GM_STEP_STORE ? "map" : "scatter",
                       gm_dtypes[last->dtype].name);
    else
        gm_text_printf(text, "%s.reduce %s", gm_ops[key->reduction.op].name,
                       gm_dtypes[key->reduction.dtype].name);
    bool is_named[GM_OP_COUNT] = {}, is_first = true;
    for (int i = 0; i < key->step_count && !key->reduction.merging; i++) {
        int code = key->steps[i].code;
        if (code != GM_STEP_PICK && (code >= GM_OP_COUNT || is_named[code]))
            continue;
        gm_text_printf(text, "%s %s", is_first ? ":" : ",",
                       code == GM_STEP_PICK ? "gather" : gm_ops[code].name);
        is_first = false;
        if (code < GM_OP_COUNT)
            is_named[code] = true;
    }
}

const gm_recipe gm_map_recipe = {.name = "gm_map", .write = write_map, .label = write_label};
const gm_recipe gm_reduce_recipe = {
    .name = "gm_reduce", .write = write_reduce, .label = write_label};

static void describe_value(gm_text *text, const gm_program *program, int number)
{
    const gm_step *step = &program->key.steps[number];
    if (step->code == GM_STEP_SCALAR)
        gm_text_append(text, "scalar");
    else if (step->code == GM_STEP_LOAD)
        gm_text_printf(text, "in%d", step->inputs[0]);
    else
        gm_text_printf(text, "t%d", number);
}

void gm_program_describe(gm_text *text, const gm_program *program)
{
    for (int i = 0; i < program->key.step_count; i++) {
        const gm_step *step = &program->key.steps[i];
        if (step->code == GM_STEP_STORE) {
            gm_text_printf(text, "    out%d = ", step->inputs[1] - program->key.input_count);
            describe_value(text, program, step->inputs[0]);
            gm_text_append(text, "\n");
        } else if (input_count(step)) {
            gm_text_printf(text, "    t%d: %s = %s(", i, gm_dtypes[step->dtype].name,
                           step->code == GM_STEP_CAST ? "cast" : gm_ops[step->code].name);
            for (int j = 0; j < input_count(step); j++) {
                gm_text_append(text, j ? ", " : "");
                describe_value(text, program, step->inputs[j]);
            }
            gm_text_append(text, ")\n");
        }
    }
}
