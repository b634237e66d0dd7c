/* Python's view of frames.h and example.h. framing.py and examples.py describe the functions. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "example.h"
#include "frames.h"

/* Below this much work, handing the interpreter to another thread and waiting for it costs more than it gives. */
enum { WORTH_RELEASING_BYTES = 1 << 13 };

static const char LAYOUT_NAME[] = "torchtfdata.Layout";

static PyObject *split(PyObject *module, PyObject *args) {
    Py_buffer data;
    size_t used, count;
    if (!PyArg_ParseTuple(args, "y*", &data)) return NULL;
    const uint8_t *frame = data.buf;
    Py_BEGIN_ALLOW_THREADS
    used = intact_prefix(frame, (size_t)data.len, &count);
    Py_END_ALLOW_THREADS
    PyObject *records = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; records && i < count; i++) {
        Py_ssize_t length = (Py_ssize_t)load64(frame);
        PyObject *record = PyBytes_FromStringAndSize((const char *)frame + HEADER_BYTES, length);
        if (!record || PyList_SetItem(records, (Py_ssize_t)i, record)) Py_CLEAR(records);
        frame += length + FRAME_BYTES;
    }
    PyBuffer_Release(&data);
    return Py_BuildValue("Nn", records, (Py_ssize_t)used);
}

static PyObject *walk(PyObject *module, PyObject *args) {
    Py_buffer data;
    unsigned long long base, file_size;
    if (!PyArg_ParseTuple(args, "y*KK", &data, &base, &file_size)) return NULL;
    int64_t *ends = malloc(((size_t)data.len / FRAME_BYTES + 1) * sizeof *ends);
    size_t count = 0;
    PyThreadState *released = data.len < WORTH_RELEASING_BYTES ? NULL : PyEval_SaveThread();
    if (ends) count = walk_headers(data.buf, (size_t)data.len, base, file_size, ends);
    if (released) PyEval_RestoreThread(released);
    PyObject *result = ends ? PyBytes_FromStringAndSize((char *)ends, (Py_ssize_t)count * 8) : PyErr_NoMemory();
    free(ends);
    PyBuffer_Release(&data);
    return result;
}

/* The number of entries in two int64 arrays of one length; -1 with an error set if they are not that. */
static Py_ssize_t paired_length(const Py_buffer *a, const Py_buffer *b) {
    if (a->len == b->len && a->len % 8 == 0 && (!a->len || ((uintptr_t)a->buf | (uintptr_t)b->buf) % 8 == 0)) {
        return a->len / 8;
    }
    PyErr_SetString(PyExc_ValueError, "expected two aligned int64 arrays of one length");
    return -1;
}

/* From a tuple of (offset, bytes), which keeps the bytes alive. */
static Block *read_blocks(PyObject *held) {
    Py_ssize_t count = PyTuple_Size(held);
    Block *blocks = malloc(((size_t)count + 1) * sizeof(Block));
    if (!blocks) return (Block *)PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = PyTuple_GetItem(held, i), *data;
        long long start;
        if (!PyTuple_Check(item) || !PyArg_ParseTuple(item, "LS", &start, &data) || start < 0 || start > INT64_MAX / 2) {
            free(blocks);
            return (Block *)PyErr_Format(PyExc_ValueError, "a block is a tuple of offset and bytes");
        }
        blocks[i] = (Block){start, start + PyBytes_Size(data), (const uint8_t *)PyBytes_AsString(data)};
    }
    blocks[count] = (Block){INT64_MAX, INT64_MAX, NULL};
    return blocks;
}

static PyObject *read_checked(int descriptor, const int64_t *starts, const int64_t *sizes, Py_ssize_t count,
                              const Block *blocks, Py_buffer *out) {
    int64_t room = out->len;
    for (Py_ssize_t i = 0; i < count; room -= sizes[i++]) {
        if (starts[i] < 0 || starts[i] > INT64_MAX / 2 || sizes[i] < FRAME_BYTES || sizes[i] > room) {
            return PyErr_Format(PyExc_ValueError, "frame %zd does not fit its file or the output", i);
        }
    }
    uint8_t *bad = malloc((size_t)count + 1);
    if (!bad) return PyErr_NoMemory();
    int failure;
    Py_BEGIN_ALLOW_THREADS
    failure = read_frames(descriptor, starts, sizes, (size_t)count, blocks, out->buf, bad);
    Py_END_ALLOW_THREADS
    errno = failure;
    PyObject *numbers = failure ? PyErr_SetFromErrno(PyExc_OSError) : PyList_New(0);
    for (Py_ssize_t i = 0; numbers && i < count; i++) {
        if (!bad[i]) continue;
        PyObject *number = PyLong_FromSsize_t(i);
        if (!number || PyList_Append(numbers, number)) Py_CLEAR(numbers);
        Py_XDECREF(number);
    }
    free(bad);
    return numbers;
}

static PyObject *read_frames_into(PyObject *module, PyObject *args) {
    int descriptor;
    Py_buffer starts, sizes, out;
    PyObject *held;
    if (!PyArg_ParseTuple(args, "iy*y*O!w*", &descriptor, &starts, &sizes, &PyTuple_Type, &held, &out)) return NULL;
    Py_ssize_t count = paired_length(&starts, &sizes);
    Block *blocks = count < 0 ? NULL : read_blocks(held);
    PyObject *result = blocks ? read_checked(descriptor, starts.buf, sizes.buf, count, blocks, &out) : NULL;
    free(blocks);
    PyBuffer_Release(&starts);
    PyBuffer_Release(&sizes);
    PyBuffer_Release(&out);
    return result;
}

static void free_layout(PyObject *capsule) {
    Layout *layout = PyCapsule_GetPointer(capsule, LAYOUT_NAME);
    PyObject *described = PyCapsule_GetContext(capsule);
    Py_XDECREF(described);
    free(layout->table);
    free(layout);
}

static int read_description(PyObject *item, Field *field) {
    PyObject *key;
    long long size;
    if (!PyTuple_Check(item) || !PyArg_ParseTuple(item, "SiL", &key, &field->kind, &size) || field->kind < BYTES ||
        field->kind > INT64 || size < STEPS) {
        PyErr_SetString(PyExc_ValueError, "a field is a tuple of key, kind and size");
        return -1;
    }
    field->key = (const uint8_t *)PyBytes_AsString(key);
    field->key_size = (size_t)PyBytes_Size(key);
    field->size = size;
    return 0;
}

static PyObject *compile_layout(PyObject *module, PyObject *args) {
    PyObject *described;
    int sequences;
    if (!PyArg_ParseTuple(args, "O!p", &PyTuple_Type, &described, &sequences)) return NULL;
    size_t count = (size_t)PyTuple_Size(described);
    Layout *layout = calloc(1, sizeof(Layout) + count * sizeof(Field));
    PyObject *capsule = layout ? PyCapsule_New(layout, LAYOUT_NAME, free_layout) : PyErr_NoMemory();
    if (!capsule) {
        free(layout);
        return NULL;
    }
    Py_INCREF(described); /* It owns the keys. */
    PyCapsule_SetContext(capsule, described);
    layout->fields = (Field *)(layout + 1);
    layout->field_count = count;
    layout->sequences = sequences;
    for (size_t i = 0; capsule && i < count; i++) {
        if (read_description(PyTuple_GetItem(described, (Py_ssize_t)i), &layout->fields[i])) Py_CLEAR(capsule);
    }
    if (capsule && build_table(layout)) {
        Py_DECREF(capsule);
        return PyErr_NoMemory();
    }
    return capsule;
}

static PyObject *copy_of(const Buffer *buffer, size_t entry) {
    return PyByteArray_FromStringAndSize((const char *)buffer->data, (Py_ssize_t)(buffer->used * entry));
}

/* One (values, lengths) pair of bytearrays for each kind, shared out among the columns of the fixed fields. */
static PyObject *allocate_fixed(const Layout *layout, size_t count, Column *columns) {
    size_t totals[INT64 + 1] = {0};
    for (size_t i = 0; i < layout->field_count; i++) {
        const Field *field = &layout->fields[i];
        if (field->size <= 0 || !count) continue;
        if ((uint64_t)field->size > (PY_SSIZE_T_MAX / 8 - totals[field->kind]) / count) return PyErr_NoMemory();
        totals[field->kind] += (size_t)field->size * count;
    }
    PyObject *blocks = PyTuple_New(INT64);
    for (int kind = BYTES; blocks && kind <= INT64; kind++) {
        Buffer values = {NULL, totals[kind], 0}, lengths = {NULL, kind == BYTES ? totals[kind] : 0, 0};
        PyObject *pair = Py_BuildValue("NN", copy_of(&values, entry_bytes(kind)), copy_of(&lengths, 8));
        if (!pair || PyTuple_SetItem(blocks, kind - BYTES, pair)) {
            Py_CLEAR(blocks);
            break;
        }
        values.data = (uint8_t *)PyByteArray_AsString(PyTuple_GetItem(pair, 0));
        lengths.data = (uint8_t *)PyByteArray_AsString(PyTuple_GetItem(pair, 1));
        for (size_t i = 0, used = 0; i < layout->field_count; i++) {
            if (layout->fields[i].kind != kind || layout->fields[i].size < 0) continue;
            size_t entries = (size_t)layout->fields[i].size * count;
            columns[i].values = (Buffer){values.data + used * entry_bytes(kind), 0, entries};
            if (kind == BYTES) columns[i].lengths = (Buffer){lengths.data + used * 8, 0, entries};
            used += entries;
        }
    }
    return blocks;
}

static PyObject *copy_lists(const Layout *layout, const Column *columns) {
    PyObject *lists = PyList_New(0);
    for (size_t i = 0; lists && i < layout->field_count; i++) {
        const Column *column = &columns[i];
        if (layout->fields[i].size >= 0) continue;
        PyObject *parts = Py_BuildValue("NNNN", copy_of(&column->values, entry_bytes(layout->fields[i].kind)),
                                        copy_of(&column->lengths, 8), copy_of(&column->splits, 8),
                                        copy_of(&column->steps, 8));
        if (!parts || PyList_Append(lists, parts)) Py_CLEAR(lists);
        Py_XDECREF(parts);
    }
    return lists;
}

static PyObject *parse_checked(const Layout *layout, const Py_buffer *data, const int64_t *starts,
                               const int64_t *lengths, size_t count) {
    Column *columns = calloc(layout->field_count + 1, sizeof(Column));
    uint8_t *absent = calloc(layout->field_count + 1, count + 1);
    PyObject *result = NULL, *fixed = columns && absent ? allocate_fixed(layout, count, columns) : PyErr_NoMemory();
    if (fixed) {
        Span buffer = {data->buf, (const uint8_t *)data->buf + data->len};
        PyThreadState *released = count == 1 && lengths[0] < WORTH_RELEASING_BYTES ? NULL : PyEval_SaveThread();
        int status = parse_examples(layout, buffer, starts, lengths, count, columns, absent);
        if (released) PyEval_RestoreThread(released);
        size_t cells = layout->field_count * count;
        if (status == PARSED) {
            PyObject *marks = memchr(absent, 1, cells) ? copy_of(&(Buffer){absent, cells, 0}, 1) : Py_BuildValue("");
            result = Py_BuildValue("ONN", fixed, copy_lists(layout, columns), marks);
        } else {
            result = status == DECLINED ? Py_BuildValue("") : PyErr_NoMemory();
        }
        Py_DECREF(fixed);
    }
    free_columns(layout, columns);
    free(absent);
    return result;
}

static PyObject *parse(PyObject *module, PyObject *args) {
    PyObject *capsule;
    Py_buffer data, starts, lengths;
    if (!PyArg_ParseTuple(args, "Oy*y*y*", &capsule, &data, &starts, &lengths)) return NULL;
    const Layout *layout = PyCapsule_GetPointer(capsule, LAYOUT_NAME);
    Py_ssize_t count = layout ? paired_length(&starts, &lengths) : -1;
    PyObject *result = count < 0 ? NULL : parse_checked(layout, &data, starts.buf, lengths.buf, (size_t)count);
    PyBuffer_Release(&data);
    PyBuffer_Release(&starts);
    PyBuffer_Release(&lengths);
    return result;
}

static PyMethodDef methods[] = {
    {"split", split, METH_VARARGS, NULL},
    {"walk", walk, METH_VARARGS, NULL},
    {"read_frames", read_frames_into, METH_VARARGS, NULL},
    {"compile_layout", compile_layout, METH_VARARGS, NULL},
    {"parse", parse, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_records", NULL, -1, methods, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit__records(void) {
    crc32c_init();
    return PyModule_Create(&definition);
}
