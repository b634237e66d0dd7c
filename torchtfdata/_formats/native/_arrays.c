/* Elementwise formulas in one pass through memory, and extremes along an axis. `_ops/arrays/formulas.py` is the only
 * caller: it owns the memory, and checks types and shapes. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "formulas.h"

enum { TILE = 1024, MOST_AXES = 8, WORTH_RELEASING = 1 << 15 };
typedef struct {
    const char *data, *loaded; /* `loaded` is where the tile that its register holds began. */
    Size width, steps[MOST_AXES];
    int is_dense; /* The entries of a tile lie side by side. */
} Operand;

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

/* Copies `count` steps along `axis`, with all the axes after it. Returns where they end. */
static char *load(const Job *j, const Operand *x, const char *from, Size axis, Size count, char *out) {
    const Size last = j->rank - 1, length = axis == last ? 1 : j->sizes[last];
    if (axis + 1 >= last) {
        gather(from, x->width, count, length, x->steps[axis], x->steps[last], out);
        return out + count * length * x->width;
    }
    for (Size i = 0; i < count; i++) out = load(j, x, from + i * x->steps[axis] * x->width, axis + 1, j->sizes[axis + 1], out);
    return out;
}

/* A tile is `rows` steps along `axis`, with all the axes after it. */
static int run(Job *j) {
    Size axis = j->rank - 1, inner = 1, at[MOST_AXES] = {0};
    while (axis && inner * j->sizes[axis] <= TILE) inner *= j->sizes[axis--];
    const Size rows = TILE / inner < j->sizes[axis] ? TILE / inner : j->sizes[axis], room = (rows * inner + 15) & ~7;
    void *const memory = malloc((j->count + j->length) * room * sizeof(int64_t) + LINE);
    const void *registers[MOST_REGISTERS];
    if (!memory) return 0;
    int64_t *const tiles = aligned(memory);
    for (Operand *x = j->operands; x < j->operands + j->count; x++)
        for (Size other = j->rank - 1, filled = 1; other >= axis; filled *= j->sizes[other--])
            x->is_dense &= (other == axis ? rows : j->sizes[other]) == 1 || x->steps[other] == filled;
    for (char *out = j->out; at[0] < j->sizes[0];) {
        const Size left = j->sizes[axis] - at[axis], taken = left < rows ? left : rows, n = taken * inner;
        for (Size k = 0; k < j->count; k++) {
            Operand *x = &j->operands[k];
            const char *from = x->data;
            for (Size outer = 0; outer <= axis; outer++) from += at[outer] * x->steps[outer] * x->width;
            registers[k] = x->is_dense ? from : (const void *)(tiles + k * room);
            if (!x->is_dense && from != x->loaded) {
                load(j, x, from, axis, taken, (char *)(tiles + k * room));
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
    *x = (Operand){PyLong_AsVoidPtr(PyTuple_GetItem(layout, 0)), NULL, WIDTHS[type], {0}, 1};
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
