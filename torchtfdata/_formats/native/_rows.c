/* Shortcuts through rows that are dicts of Python's own scalars. _records/chunks.py gives the same without them. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* About the bytes that a row needs; -1 unless it is a dict whose values cannot change. */
static PyObject *plain_size(PyObject *module, PyObject *row) {
    Py_ssize_t size = PyDict_CheckExact(row) ? 0 : -1, place = 0;
    PyObject *value;
    while (size >= 0 && PyDict_Next(row, &place, NULL, &value)) {
        if (PyFloat_CheckExact(value) || PyLong_CheckExact(value) || PyBool_Check(value) || value == Py_None) {
            size += 8;
        } else {
            size = PyUnicode_CheckExact(value) || PyBytes_CheckExact(value) ? size + 8 + PyObject_Size(value) : -1;
        }
    }
    return PyLong_FromSsize_t(size);
}

enum { OTHER = ' ', INTEGERS = 'q', FLOATS = 'd' };

static int kind_of(PyObject *value) {
    return PyFloat_CheckExact(value) ? FLOATS : PyLong_CheckExact(value) ? INTEGERS : OTHER;
}

static int is_same_key(PyObject *a, PyObject *b) {
    return a == b || (PyUnicode_CheckExact(a) && PyUnicode_CheckExact(b) && !PyUnicode_Compare(a, b));
}

/* Returns 0 if the rows differ in their keys, or in the order of those. */
static int fill(PyObject *rows, Py_ssize_t count, Py_ssize_t width, PyObject **keys, char *kinds, int64_t *table) {
    for (Py_ssize_t number = 0; number < count; number++) {
        PyObject *row = PyList_GetItem(rows, number), *key, *value;
        if (!PyDict_CheckExact(row) || PyDict_Size(row) != width) return 0;
        for (Py_ssize_t place = 0, column = 0; PyDict_Next(row, &place, &key, &value); column++) {
            if (!number) keys[column] = key, kinds[column] = (char)kind_of(value);
            if (!is_same_key(key, keys[column])) return 0;
            int overflows = 0;
            if (kinds[column] != kind_of(value)) {
                kinds[column] = OTHER;
            } else if (kinds[column] == FLOATS) {
                double real = PyFloat_AsDouble(value);
                memcpy(&table[number * width + column], &real, 8);
            } else if (kinds[column] == INTEGERS) {
                table[number * width + column] = PyLong_AsLongLongAndOverflow(value, &overflows);
            }
            if (overflows) kinds[column] = OTHER;
        }
    }
    return 1;
}

/* For a list of dicts with the same keys: for each key NumPy's letter for its values, or a space; and the numbers,
   as a table of rows by keys. Otherwise None. */
static PyObject *numbers(PyObject *module, PyObject *rows) {
    Py_ssize_t count = PyList_CheckExact(rows) ? PyList_Size(rows) : 0;
    Py_ssize_t width = count && PyDict_CheckExact(PyList_GetItem(rows, 0)) ? PyDict_Size(PyList_GetItem(rows, 0)) : 0;
    if (!width || count > PY_SSIZE_T_MAX / 8 / width) return Py_BuildValue("");
    PyObject **keys = malloc((size_t)width * (sizeof *keys + 1)), *result = NULL;
    PyObject *table = keys ? PyByteArray_FromStringAndSize(NULL, 8 * count * width) : PyErr_NoMemory();
    if (table) {
        char *kinds = (char *)(keys + width);
        int are_alike = fill(rows, count, width, keys, kinds, (int64_t *)PyByteArray_AsString(table));
        result = are_alike ? Py_BuildValue("s#O", kinds, width, table) : Py_BuildValue("");
        Py_DECREF(table);
    }
    free(keys);
    return result;
}

static PyMethodDef methods[] = {
    {"plain_size", plain_size, METH_O, NULL},
    {"numbers", numbers, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_rows", NULL, -1, methods, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit__rows(void) { return PyModule_Create(&definition); }
