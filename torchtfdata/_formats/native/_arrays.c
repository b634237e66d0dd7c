/* Elementwise formulas in one pass through memory, and extremes along an axis. `_ops/arrays/formulas.py` is the only
 * caller: it owns the memory, and checks types and shapes. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "wide.h"

typedef Py_ssize_t Size;

enum { TILE = 1024, MOST_AXES = 8, MOST_REGISTERS = 64, WORTH_RELEASING = 1 << 15 };
enum { BOOL, UINT8, INT32, INT64, FLOAT32, TYPES };
enum { ADD, SUB, MUL, DIV, MIN, MAX, EQ, NE, LT, LE, AND, OR, XOR, WHERE, FLOOR, CEIL, ROUND, ABS, NEG, CAST };

static const Size WIDTHS[TYPES] = {1, 1, 4, 8, 4};

/* Its result goes to a register of its own. `type` is that of `b`; for a cast, `c` is the type to make. */
typedef struct {
    uint8_t code, type, a, b, c;
} Instruction;

#define EACH(OUT, VALUE)                                        \
    for (Size i = 0; i < n; i++) ((OUT *)out)[i] = (OUT)(VALUE); \
    return

/* T is the type, and U the one in which it may overflow. WHOLE is the integer type that T becomes a byte through. */
#define OPERATIONS(T, U, WHOLE, MORE)                                                                   \
    WIDE static void on_##T(int code, int target, const void *first, const T *restrict b, const T *restrict c, \
                            Size n, void *restrict out) {                                               \
        const T *restrict a = first;                                                                    \
        switch (code == CAST ? CAST + target : code) {                                                  \
            case ADD: EACH(T, (U)a[i] + (U)b[i]);                                                       \
            case SUB: EACH(T, (U)a[i] - (U)b[i]);                                                       \
            case MUL: EACH(T, (U)a[i] * (U)b[i]);                                                       \
            case NEG: EACH(T, -(U)a[i]);                                                                \
            case MIN: EACH(T, (a[i] < b[i]) | (a[i] != a[i]) ? a[i] : b[i]);                            \
            case MAX: EACH(T, (a[i] > b[i]) | (a[i] != a[i]) ? a[i] : b[i]);                            \
            case EQ: EACH(uint8_t, a[i] == b[i]);                                                       \
            case NE: EACH(uint8_t, a[i] != b[i]);                                                       \
            case LT: EACH(uint8_t, a[i] < b[i]);                                                        \
            case LE: EACH(uint8_t, a[i] <= b[i]);                                                       \
            case WHERE:                                                                                 \
                for (Size i = 0; i < n; i++) {                                                          \
                    const T yes = b[i], no = c[i];                                                      \
                    ((T *)out)[i] = ((const uint8_t *)first)[i] ? yes : no;                             \
                }                                                                                       \
                return;                                                                                 \
            case CAST + BOOL: EACH(uint8_t, a[i] != 0);                                                 \
            case CAST + UINT8: EACH(uint8_t, (WHOLE)a[i]);                                              \
            case CAST + INT32: EACH(int32_t, a[i]);                                                     \
            case CAST + INT64: EACH(int64_t, a[i]);                                                     \
            case CAST + FLOAT32: EACH(float, a[i]);                                                     \
                MORE                                                                                    \
        }                                                                                               \
    }

OPERATIONS(uint8_t, uint8_t, uint8_t, case AND: EACH(uint8_t, a[i] & b[i]); case OR: EACH(uint8_t, a[i] | b[i]);
           case XOR: EACH(uint8_t, a[i] ^ b[i]);)
OPERATIONS(int32_t, uint32_t, int32_t, )
OPERATIONS(int64_t, uint64_t, int64_t, )
OPERATIONS(float, float, int32_t, case DIV: EACH(float, a[i] / b[i]); case FLOOR: EACH(float, floorf(a[i]));
           case CEIL: EACH(float, ceilf(a[i])); case ROUND: EACH(float, rintf(a[i]));
           case ABS: EACH(float, fabsf(a[i]));)

static void execute(const Instruction *step, const void *const *registers, Size n, void *out) {
    const void *a = registers[step->a], *b = registers[step->b], *c = step->code == WHERE ? registers[step->c] : b;
    switch (step->type) {
        case INT32: on_int32_t(step->code, step->c, a, b, c, n, out); break;
        case INT64: on_int64_t(step->code, step->c, a, b, c, n, out); break;
        case FLOAT32: on_float(step->code, step->c, a, b, c, n, out); break;
        default: on_uint8_t(step->code, step->c, a, b, c, n, out);
    }
}

typedef struct {
    const char *data, *loaded; /* `loaded` is where the tile that its register holds began. */
    Size width, steps[MOST_AXES];
    Size *offsets; /* Of each entry of a tile; NULL if they lie side by side. */
} Operand;

static void gather(const Operand *x, const char *from, Size n, void *restrict out) {
    const Size *restrict offsets = x->offsets;
    switch (x->width) {
        case 1: EACH(uint8_t, ((const uint8_t *)from)[offsets[i]]);
        case 4: EACH(uint32_t, ((const uint32_t *)from)[offsets[i]]);
        default: EACH(uint64_t, ((const uint64_t *)from)[offsets[i]]);
    }
}

typedef struct {
    Size rank, sizes[MOST_AXES], count, length, out_width;
    Operand operands[MOST_REGISTERS];
    const Instruction *steps;
    char *out;
} Job;

/* Drops the axes of size 1, and joins those that every operand runs through evenly. */
static void simplify(Job *j) {
    Size kept = 0;
    for (Size axis = 0; axis < j->rank; axis++) {
        if (j->sizes[axis] == 1) continue;
        int joins = kept > 0;
        for (Size k = 0; joins && k < j->count; k++)
            joins = j->operands[k].steps[kept - 1] == j->operands[k].steps[axis] * j->sizes[axis];
        kept -= joins;
        j->sizes[kept] = j->sizes[axis] * (joins ? j->sizes[kept] : 1);
        for (Size k = 0; k < j->count; k++) j->operands[k].steps[kept] = j->operands[k].steps[axis];
        kept++;
    }
    if (!(j->rank = kept)) j->rank = j->sizes[0] = 1;
}

/* A tile is `rows` steps along `axis`, with all the axes after it. */
static Size *plan_offsets(const Job *j, const Operand *x, Size axis, Size rows, Size *offsets) {
    Size filled = 1;
    int is_dense = 1;
    for (Size inner = j->rank - 1; inner >= axis; inner--) {
        const Size size = inner == axis ? rows : j->sizes[inner];
        is_dense &= size == 1 || x->steps[inner] == filled;
        filled *= size;
    }
    if (is_dense) return NULL;
    offsets[0] = 0, filled = 1;
    for (Size inner = j->rank - 1; inner >= axis; inner--) {
        const Size total = filled * (inner == axis ? rows : j->sizes[inner]), step = x->steps[inner];
        for (Size i = filled; i < total; i++) offsets[i] = offsets[i - filled] + step;
        filled = total;
    }
    return offsets;
}

static int run(Job *j) {
    Size axis = j->rank - 1, inner = 1, at[MOST_AXES] = {0};
    while (axis && inner * j->sizes[axis] <= TILE) inner *= j->sizes[axis--];
    const Size rows = TILE / inner < j->sizes[axis] ? TILE / inner : j->sizes[axis], room = (rows * inner + 15) & ~7;
    Size *const memory = malloc((2 * j->count + j->length) * room * sizeof(int64_t));
    const void *registers[MOST_REGISTERS];
    if (!memory) return 0;
    int64_t *const tiles = (int64_t *)memory + j->count * room;
    for (Size k = 0; k < j->count; k++)
        j->operands[k].offsets = plan_offsets(j, &j->operands[k], axis, rows, memory + k * room);
    for (char *out = j->out; at[0] < j->sizes[0];) {
        const Size left = j->sizes[axis] - at[axis], n = (left < rows ? left : rows) * inner;
        for (Size k = 0; k < j->count; k++) {
            Operand *x = &j->operands[k];
            const char *from = x->data;
            for (Size outer = 0; outer <= axis; outer++) from += at[outer] * x->steps[outer] * x->width;
            registers[k] = x->offsets ? (const void *)(tiles + k * room) : from;
            if (x->offsets && from != x->loaded) {
                gather(x, from, n, tiles + k * room);
                x->loaded = left < rows ? NULL : from;
            }
        }
        for (Size k = 0; k < j->length; k++) {
            void *result = k + 1 == j->length ? (void *)out : tiles + (j->count + k) * room;
            execute(&j->steps[k], registers, n, result);
            registers[j->count + k] = result;
        }
        out += n * j->out_width, at[axis] += rows;
        for (Size outer = axis; outer && at[outer] >= j->sizes[outer]; outer--) at[outer] = 0, at[outer - 1]++;
    }
    free(memory);
    return 1;
}

/* Reads (address, shape, strides), broadcast to the job's axes. */
static int read_operand(const Job *j, PyObject *layout, int type, Operand *x) {
    PyObject *shape = PyTuple_GetItem(layout, 1), *strides = PyTuple_GetItem(layout, 2);
    if (!shape || !strides) return 0;
    const Size missing = j->rank - PyTuple_Size(shape);
    *x = (Operand){PyLong_AsVoidPtr(PyTuple_GetItem(layout, 0)), NULL, WIDTHS[type], {0}, NULL};
    for (Size axis = missing; axis < j->rank; axis++)
        if (PyLong_AsSsize_t(PyTuple_GetItem(shape, axis - missing)) != 1)
            x->steps[axis] = PyLong_AsSsize_t(PyTuple_GetItem(strides, axis - missing));
    return !PyErr_Occurred();
}

/* evaluate(instructions, types, operands, shape, out): `types` has a byte for each operand, and one for the result. */
static PyObject *evaluate(PyObject *self, PyObject *args) {
    Job j;
    const uint8_t *types;
    PyObject *operands, *shape;
    unsigned long long out;
    Size total = 1;
    if (!PyArg_ParseTuple(args, "y#y#O!O!K", &j.steps, &j.length, &types, &j.count, &PyList_Type, &operands,
                          &PyTuple_Type, &shape, &out))
        return NULL;
    j.length /= sizeof *j.steps, j.out_width = WIDTHS[types[--j.count]], j.out = (char *)(uintptr_t)out;
    j.rank = PyTuple_Size(shape);
    if (j.rank > MOST_AXES || j.count + j.length > MOST_REGISTERS || PyList_Size(operands) != j.count)
        return PyErr_Format(PyExc_ValueError, "the formula is too large");
    for (Size axis = 0; axis < j.rank; axis++) total *= j.sizes[axis] = PyLong_AsSsize_t(PyTuple_GetItem(shape, axis));
    for (Size k = 0; k < j.count; k++)
        if (!read_operand(&j, PyList_GetItem(operands, k), types[k], &j.operands[k])) return NULL;
    if (!total) Py_RETURN_NONE;
    simplify(&j);
    PyThreadState *state = total * j.length >= WORTH_RELEASING ? PyEval_SaveThread() : NULL;
    const int done = run(&j);
    if (state) PyEval_RestoreThread(state);
    return done ? Py_NewRef(Py_None) : PyErr_NoMemory();
}

/* The largest of `sign * in` along the middle axis, where the earlier of two equal ones wins and NaN never does. */
WIDE static void find_extremes(const float *in, Size outer, Size count, Size inner, float sign, int64_t *out) {
    float best[TILE];
    int32_t place[TILE];
    const Size lanes = inner == 1 ? outer : inner, step = inner == 1 ? count : 1;
    const Size tile = inner > 1 ? TILE : count < 64 ? 64 : 8;
    for (Size o = 0; o < (inner == 1 ? 1 : outer); o++)
        for (Size first = 0; first < lanes; first += tile) {
            const Size n = lanes - first < tile ? lanes - first : tile;
            for (Size i = 0; i < n; i++) best[i] = -INFINITY, place[i] = 0;
            for (int32_t k = 0; k < count; k++) {
                const float *row = in + (o * count + k) * inner + first * step;
                for (Size i = 0; i < n; i++) {
                    const float value = sign * row[i * step];
                    place[i] = value > best[i] ? k : place[i];
                    best[i] = value > best[i] ? value : best[i];
                }
            }
            for (Size i = 0; i < n; i++) *out++ = place[i];
        }
}

/* extremes(in, outer, count, inner, sign, out), from contiguous float32 to int64. */
static PyObject *extremes(PyObject *self, PyObject *args) {
    unsigned long long in, out;
    Size outer, count, inner;
    float sign;
    if (!PyArg_ParseTuple(args, "KnnnfK", &in, &outer, &count, &inner, &sign, &out)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    find_extremes((const float *)(uintptr_t)in, outer, count, inner, sign, (int64_t *)(uintptr_t)out);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"evaluate", evaluate, METH_VARARGS, NULL},
    {"extremes", extremes, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_arrays", NULL, 0, functions, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit__arrays(void) { return PyModule_Create(&module); }
