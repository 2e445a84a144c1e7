/* How map.cl and reduce.cl reach their operands.
 *
 * A thread works on ROWS rows of LANES items, which are neighbours along LANE_AXIS. `at[row]` holds
 * a row's coordinates, and `lanes[row]` how many of its items exist. The generated text defines:
 *   NDIM, ROWS, LANES, LANE_AXIS, WIDE, OPERANDS, SCALAR_WORDS
 *   HEAD                      the struct of the kernel's own parameters
 *   INPUTS(X), OUTPUTS(X)     X(number, type, bytes in a pack, access) for each operand
 *   COMPUTE(row, lane)        the statements that turn one item of each input into the outputs */

#if WIDE
typedef u64 index;
typedef i64 delta;
#define DIVIDE(n, divider) ((n) / (u64)(divider).length)
#else
typedef u32 index;
typedef i32 delta;
#define DIVIDE QUOTIENT
#endif

typedef struct {
    HEAD head;
    gm_divider axes[NDIM];
    struct {
        i64 offset, strides[NDIM];
    } operands[OPERANDS];
    i64 scalars[SCALAR_WORDS + 1];
} params;

#define HANDLE(k, type, bytes, access) GLOBAL char *memory##k,
#define HANDLES INPUTS(HANDLE) OUTPUTS(HANDLE)

/* Turns a flat position among axes [first, last] into coordinates. */
#define LOCATE(coordinates, flat, first, last)                                \
    {                                                                         \
        index rest = (flat);                                                  \
        UNROLL                                                                \
        for (int axis = (last); axis > (first); axis--) {                     \
            index quotient = DIVIDE(rest, p.axes[axis]);                      \
            coordinates[axis] = rest - quotient * (index)p.axes[axis].length; \
            rest = quotient;                                                  \
        }                                                                     \
        coordinates[first] = rest;                                            \
    }

#define LANES_FROM(coordinate) \
    ((int)MIN((delta)LANES, (delta)((index)p.head.lane_extent - (coordinate))))

#define LANE_STRIDE(k) ((delta)p.operands[k].strides[LANE_AXIS])

/* Runs the statement for each row, with `place` the offset of the row's first item. */
#define EACH_ROW(k, rows, ...)                                         \
    UNROLL                                                             \
    for (int row = 0; row < (rows); row++) {                           \
        index sum = 0;                                                 \
        UNROLL                                                         \
        for (int axis = 0; axis < NDIM; axis++)                        \
            sum += at[row][axis] * (index)p.operands[k].strides[axis]; \
        const i64 place = p.operands[k].offset + (delta)sum;           \
        __VA_ARGS__                                                    \
    }

#define EACH_LANE(...)                         \
    UNROLL                                     \
    for (int lane = 0; lane < LANES; lane++) { \
        if (lane < lanes[row])                 \
            __VA_ARGS__;                       \
    }

/* Each access is written once, for both directions: MOVE(in registers, in memory). */
#define READ(value, memory) value = memory
#define WRITE(value, memory) memory = value
#define ADD_TO(value, memory) atomic_add(&memory, value)
#define RAISE_TO(value, memory) atomic_max(&memory, value)

#define STRIDED(MOVE, k, type, bytes, rows) \
    EACH_ROW(                               \
        k, rows,                            \
        EACH_LANE(MOVE(x##k[row].at[lane], AT(type, memory##k + place + lane * LANE_STRIDE(k)))))

#define PACKED(MOVE, k, type, bytes, rows)                                                    \
    EACH_ROW(k, rows,                                                                         \
             if (lanes[row] == LANES) MOVE(x##k[row].raw, AT(RAW(bytes), memory##k + place)); \
             else EACH_LANE(                                                                  \
                 MOVE(x##k[row].at[lane], AT(type, memory##k + place + lane * sizeof(type)))))

/* The same item in every lane. */
#define UNIFORM(MOVE, k, type, bytes, rows)                \
    EACH_ROW(                                              \
        k, rows, if (lanes[row] > 0) {                     \
            const type item = AT(type, memory##k + place); \
            UNROLL                                         \
            for (int lane = 0; lane < LANES; lane++)       \
                x##k[row].at[lane] = item;                 \
        })

/* No memory at all: the offset is the value. */
#define COUNTING(MOVE, k, type, bytes, rows) \
    EACH_ROW(k, rows, EACH_LANE(x##k[row].at[lane] = place + lane * LANE_STRIDE(k)))

/* The offsets to which COMPUTE adds one of its own, in PICK or PUT. */
#define INDIRECT COUNTING
#define PLACE(k, type, offset) AT(type, memory##k + x##k[row].at[lane] + (offset))
#define PICK(k, type, name, offset) \
    type name = {0};                \
    if (lane < lanes[row])          \
        name = PLACE(k, type, offset);
#define PUT(MOVE, k, type, mask, value, offset) \
    if (lane < lanes[row] && (mask))            \
        MOVE(value, PLACE(k, type, offset));

/* A transposed input of a square patch: packs run down the rows, and turn in registers. */
#define ACROSS(MOVE, k, type, bytes, rows)                                              \
    if (lanes[ROWS - 1] == LANES) {                                                     \
        EACH_ROW(                                                                       \
            k, 1, UNROLL for (int lane = 0; lane < LANES; lane++) {                     \
                PACK(type, ROWS, bytes) column;                                         \
                column.raw = AT(RAW(bytes), memory##k + place + lane * LANE_STRIDE(k)); \
                UNROLL                                                                  \
                for (int down = 0; down < ROWS; down++)                                 \
                    x##k[down].at[lane] = column.at[down];                              \
            })                                                                          \
    } else {                                                                            \
        STRIDED(MOVE, k, type, bytes, rows)                                             \
    }

/* Lanes past the end are computed like the others, and never stored. */
#define DECLARE(k, type, bytes, access) PACK(type, LANES, bytes) x##k[ROWS] = {0};
#define LOAD(k, type, bytes, access) access(READ, k, type, bytes, ROWS)
#define STORE(k, type, bytes, access) access(WRITE, k, type, bytes, ROWS)
