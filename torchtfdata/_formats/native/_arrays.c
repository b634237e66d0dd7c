/* Elementwise formulas, gathers and extremes, each in one pass through memory. `formulas.py` and `passes.py` in
 * `_ops/arrays` are the only callers: they own the memory, and check types and shapes. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "extremes.h"
#include "formulas.h"
#include "indices.h"

enum { TILE = 1024, MOST_AXES = 8, WORTH_RELEASING = 1 << 15 };

/* Taking the GIL back can cost more than a little work. */
static PyThreadState *released_for(Size work) { return work >= WORTH_RELEASING ? PyEval_SaveThread() : NULL; }

static void take_back(PyThreadState *state) {
    if (state) PyEval_RestoreThread(state);
}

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

/* Gives each register a tile, or -1 if no step reads it. A step's tile is used again after its last reader, so that
 * a long formula too stays in the nearest cache. Returns how many tiles there are. */
static Size assign_tiles(const Job *j, Size *tile_of) {
    Size last_read[MOST_REGISTERS], busy_until[MOST_REGISTERS], tiles = 0;
    for (Size k = 0; k < j->count + j->length; k++) last_read[k] = -1;
    for (Size k = 0; k < j->length; k++) {
        const Instruction *step = &j->steps[k];
        last_read[step->a] = last_read[step->b] = last_read[step->code == WHERE ? step->c : step->a] = k;
    }
    for (Size k = 0; k < j->count + j->length; k++) {
        if ((tile_of[k] = last_read[k]) < 0) continue;
        Size tile = 0;
        while (tile < tiles && busy_until[tile] >= k - j->count) tile++;
        tiles += tile == tiles, tile_of[k] = tile, busy_until[tile] = k < j->count ? j->length : last_read[k];
    }
    return tiles;
}

/* A tile is `rows` steps along `axis`, with all the axes after it. */
static int run(Job *j) {
    Size axis = j->rank - 1, inner = 1, at[MOST_AXES] = {0}, tile_of[MOST_REGISTERS];
    const Size used = assign_tiles(j, tile_of), most = used > 8 ? TILE / 2 : TILE;
    while (axis && inner * j->sizes[axis] <= most) inner *= j->sizes[axis--];
    const Size rows = most / inner < j->sizes[axis] ? most / inner : j->sizes[axis], room = (rows * inner + 15) & ~7;
    void *const memory = malloc(used * room * sizeof(int64_t) + LINE);
    const void *registers[MOST_REGISTERS];
    if (!memory) return 0;
    int64_t *const tiles = aligned(memory);
    for (Operand *x = j->operands; x < j->operands + j->count; x++)
        for (Size other = j->rank - 1, filled = 1; other >= axis; filled *= j->sizes[other--])
            x->is_dense &= (other == axis ? rows : j->sizes[other]) == 1 || x->steps[other] == filled;
    for (char *out = j->out; at[0] < j->sizes[0];) {
        const Size left = j->sizes[axis] - at[axis], taken = left < rows ? left : rows, n = taken * inner;
        for (Size k = 0; k < j->count; k++) {
            if (tile_of[k] < 0) continue;
            Operand *x = &j->operands[k];
            const char *from = x->data;
            for (Size outer = 0; outer <= axis; outer++) from += at[outer] * x->steps[outer] * x->width;
            registers[k] = x->is_dense ? from : (const void *)(tiles + tile_of[k] * room);
            if (!x->is_dense && from != x->loaded) {
                load(j, x, from, axis, taken, (char *)(tiles + tile_of[k] * room));
                x->loaded = left < rows ? NULL : from;
            }
        }
        for (Size k = 0; k < j->length; k++) {
            void *result = k + 1 == j->length ? (void *)out : tiles + tile_of[j->count + k] * room;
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

/* Reads (operands, shape, out) into a job whose steps and count are set. Returns its entries, or -1. */
static Size read_job(Job *j, const uint8_t *types, PyObject *task) {
    PyObject *operands, *shape;
    unsigned long long out;
    Size total = 1;
    if (!PyArg_ParseTuple(task, "O!O!K", &PyList_Type, &operands, &PyTuple_Type, &shape, &out)) return -1;
    j->rank = PyTuple_Size(shape), j->out = (char *)(uintptr_t)out, j->out_width = WIDTHS[types[j->count]];
    if (j->rank > MOST_AXES || j->count + j->length > MOST_REGISTERS || PyList_Size(operands) != j->count)
        return PyErr_Format(PyExc_ValueError, "the formula is too large"), -1;
    for (Size axis = 0; axis < j->rank; axis++) total *= j->sizes[axis] = PyLong_AsSsize_t(PyTuple_GetItem(shape, axis));
    for (Size k = 0; k < j->count; k++)
        if (!read_operand(j, PyList_GetItem(operands, k), types[k], &j->operands[k])) return -1;
    if (total) simplify(j);
    return total;
}

/* evaluate(instructions, types, tasks): `types` has a byte for each operand, and one for the result. */
static PyObject *evaluate(PyObject *self, PyObject *args) {
    const Instruction *steps;
    const uint8_t *types;
    PyObject *tasks;
    Size length, registers, count = 0, work = 0;
    if (!PyArg_ParseTuple(args, "y#y#O!", &steps, &length, &types, &registers, &PyList_Type, &tasks)) return NULL;
    Job *jobs = malloc((size_t)(PyList_Size(tasks) + 1) * sizeof *jobs);
    if (!jobs) return PyErr_NoMemory();
    for (Size k = 0; k < PyList_Size(tasks); k++) {
        Job *j = &jobs[count];
        j->steps = steps, j->length = length / (Size)sizeof *steps, j->count = registers - 1;
        const Size total = read_job(j, types, PyList_GetItem(tasks, k));
        if (total < 0) return free(jobs), NULL;
        count += total > 0, work += total * j->length;
    }
    PyThreadState *state = released_for(work);
    int done = 1;
    for (Size k = 0; done && k < count; k++) done = run(&jobs[k]);
    take_back(state);
    free(jobs);
    return done ? Py_NewRef(Py_None) : PyErr_NoMemory();
}

#define AT(address) ((char *)(uintptr_t)(address))

/* extremes(type, in, outer, count, inner, is_least, place_width, out) */
static PyObject *extremes(PyObject *self, PyObject *args) {
    unsigned long long in, out;
    int type;
    Search s;
    if (!PyArg_ParseTuple(args, "iKnnnpnK", &type, &in, &s.outer, &s.count, &s.inner, &s.is_least, &s.place_width, &out))
        return NULL;
    PyThreadState *state = released_for(s.outer * s.count * s.inner);
    search(&s, type, AT(in), AT(out));
    take_back(state);
    Py_RETURN_NONE;
}

/* take(table, type, indices, batches, between, size, width, count, out): from [batches, between, size] rows of `width`
 * bytes, by [batches, count] indices. False if one is out of range. */
static PyObject *take(PyObject *self, PyObject *args) {
    unsigned long long table, indices, out;
    Size batches, between, size, width, count;
    int type, is_valid = 1;
    if (!PyArg_ParseTuple(args, "KiKnnnnnK", &table, &type, &indices, &batches, &between, &size, &width, &count, &out))
        return NULL;
    PyThreadState *state = released_for(batches * between * count * width);
    for (Size k = 0; is_valid && k < batches * between; k++)
        is_valid = take_rows(AT(table) + k * size * width, size, width, type,
                             AT(indices) + k / between * count * WIDTHS[type], count, AT(out) + k * count * width);
    take_back(state);
    return PyBool_FromLong(is_valid);
}

/* mark(type, indices, outer, depth, inner, one, out) */
static PyObject *mark_indices(PyObject *self, PyObject *args) {
    unsigned long long indices, out;
    Size outer, depth, inner, width;
    const char *one;
    int type;
    if (!PyArg_ParseTuple(args, "iKnnny#K", &type, &indices, &outer, &depth, &inner, &one, &width, &out)) return NULL;
    PyThreadState *state = released_for(outer * depth * inner);
    mark(type, AT(indices), outer, depth, inner, one, width, AT(out));
    take_back(state);
    Py_RETURN_NONE;
}

/* tally(type, indices, count): the bytes of a uint32 for each level from 0 up, or None if an index is no level. */
static PyObject *tally_indices(PyObject *self, PyObject *args) {
    unsigned long long indices;
    Size count;
    int type;
    if (!PyArg_ParseTuple(args, "iKn", &type, &indices, &count)) return NULL;
    uint32_t(*tallies)[TALLIES] = calloc(LEVELS, sizeof *tallies), *totals = (uint32_t *)tallies;
    if (!tallies) return PyErr_NoMemory();
    PyThreadState *state = released_for(count);
    const Size levels = tally(type, AT(indices), count, tallies);
    take_back(state);
    for (Size level = 0; levels <= LEVELS && level < levels; level++) {
        uint32_t total = 0;
        for (int which = 0; which < TALLIES; which++) total += tallies[level][which];
        totals[level] = total;
    }
    PyObject *result = levels > LEVELS ? Py_NewRef(Py_None) : PyBytes_FromStringAndSize((char *)totals, levels * sizeof *totals);
    free(tallies);
    return result;
}

static PyMethodDef functions[] = {
    {"evaluate", evaluate, METH_VARARGS, NULL},
    {"extremes", extremes, METH_VARARGS, NULL},
    {"take", take, METH_VARARGS, NULL},
    {"mark", mark_indices, METH_VARARGS, NULL},
    {"tally", tally_indices, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_arrays", NULL, 0, functions, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit__arrays(void) { return PyModule_Create(&module); }
