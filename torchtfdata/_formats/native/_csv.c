/* Finds the records of CSV text and reads their fields. `_formats/text/pieces.py` and `_ops/csv` are
   the callers.

   Only well-formed records are read here. Any other is marked, and Python decides what it means. */

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <float.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef int64_t i64;
typedef uint64_t u64;
typedef const unsigned char *bytes;

/* A span is a start in the high half of a number and a length in the low half. */
#define SPAN_LENGTH 0xffffffffLL

static inline i64 count_of(const Py_buffer *buffer) { return buffer->len / (Py_ssize_t)sizeof(i64); }
static inline int is_line_end(unsigned char c) { return c == '\n' || c == '\r'; }
static inline int is_digit(unsigned char c) { return c >= '0' && c <= '9'; }
static inline int is_inside(i64 start, i64 length, i64 size) {
    return start >= 0 && length >= 0 && start <= size && length <= size - start;
}

static PyObject *misfit(void) {
    PyErr_SetString(PyExc_ValueError, "a span or an output buffer is out of range");
    return NULL;
}

/* Records. */

/* The end of the quoted field that opens at `at`. A quote closes it only before a delimiter or a line end. */
static bytes past_quoted(bytes at, bytes end, unsigned char delimiter) {
    for (at++; (at = memchr(at, '"', (size_t)(end - at))) != NULL; at += 2)
        if (at + 1 == end || at[1] == delimiter || is_line_end(at[1])) return at + 1;
    return end;
}

static int starts_field(bytes at, bytes record, unsigned char delimiter, int spaced) {
    while (spaced && at > record && at[-1] == ' ') at--;
    return at == record || at[-1] == delimiter;
}

/* The number of records, or -1 if `spans` has no room for them. */
static i64 find_records(bytes data, i64 size, unsigned char delimiter, int quotes, int spaced, int last, i64 *spans,
                        i64 room, i64 *used) {
    bytes start = data, end = data + size;
    unsigned char stops[256] = {0};
    i64 count = 0;
    stops['\n'] = stops['\r'] = 1;
    stops['"'] = quotes != 0;
    while (start < end) {
        bytes at = start;
        for (;;) {
            while (at < end && !stops[*at]) at++;
            if (at == end || *at != '"') break;
            at = starts_field(at, start, delimiter, spaced) ? past_quoted(at, end, delimiter) : at + 1;
        }
        if (!last && (at == end || (*at == '\r' && at + 1 == end))) break;
        if (count == room) return -1;
        spans[count++] = (i64)(start - data) << 32 | (i64)(at - start);
        start = at == end ? end : at + (*at == '\r' && at + 1 < end && at[1] == '\n' ? 2 : 1);
    }
    *used = start - data;
    return count;
}

static PyObject *split(PyObject *module, PyObject *args) {
    Py_buffer data, spans;
    unsigned char delimiter;
    int quotes, spaced, last;
    i64 count = -1, used = 0;
    if (!PyArg_ParseTuple(args, "y*bpppw*", &data, &delimiter, &quotes, &spaced, &last, &spans)) return NULL;
    if (data.len <= INT32_MAX) {
        Py_BEGIN_ALLOW_THREADS
        count = find_records(data.buf, data.len, delimiter, quotes, spaced, last, spans.buf, count_of(&spans), &used);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&data);
    PyBuffer_Release(&spans);
    return count < 0 ? misfit() : Py_BuildValue("LL", (long long)count, (long long)used);
}

static int copy_spans(PyObject *texts, const i64 *which, const i64 *spans, i64 count, char *out, i64 room) {
    for (i64 i = 0; i < count; i++) {
        i64 start = spans[i] >> 32, length = spans[i] & SPAN_LENGTH;
        if (which[i] < 0 || which[i] >= PyList_Size(texts)) return 0;
        PyObject *text = PyList_GetItem(texts, (Py_ssize_t)which[i]);
        if (!PyBytes_Check(text) || !is_inside(start, length, PyBytes_Size(text)) || length > room) return 0;
        memcpy(out, PyBytes_AsString(text) + start, (size_t)length);
        out += length, room -= length;
    }
    return 1;
}

static PyObject *gather(PyObject *module, PyObject *args) {
    PyObject *texts;
    Py_buffer which, spans, out;
    if (!PyArg_ParseTuple(args, "O!y*y*w*", &PyList_Type, &texts, &which, &spans, &out)) return NULL;
    int ok = which.len == spans.len && copy_spans(texts, which.buf, spans.buf, count_of(&spans), out.buf, out.len);
    PyBuffer_Release(&which);
    PyBuffer_Release(&spans);
    PyBuffer_Release(&out);
    if (!ok) return misfit();
    Py_RETURN_NONE;
}

/* Numbers. */

static int read_integer(bytes at, bytes end, i64 *value) {
    int negative = *at == '-';
    u64 size = 0;
    at += negative || *at == '+';
    if (at == end || end - at > 19) return 0;
    for (; at < end; at++) {
        if (!is_digit(*at)) return 0;
        size = size * 10 + (u64)(*at - '0');
    }
    if (size > INT64_MAX) return 0;
    *value = negative ? -(i64)size : (i64)size;
    return 1;
}

/* A plain decimal, as its digits divided by an exact power of ten. The quotient is rounded correctly if the digits
   are exact as a double too. Otherwise it is within two units in the last place, which will do for most floats. */
static int read_plain_decimal(bytes at, bytes end, int single, double *value) {
    static const double TENS[] = {1,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                  1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    int negative = *at == '-', digits = 0, before_point = -1;
    i64 whole = 0;
    u64 bits;
    for (at += negative; at < end; at++) {
        if (*at == '.' && before_point < 0) before_point = digits;
        else if (is_digit(*at) && ++digits <= 22 && whole < INT64_MAX / 10) whole = whole * 10 + (*at - '0');
        else return 0;
    }
    if (!digits || FLT_EVAL_METHOD != 0) return 0;
    *value = (double)whole / TENS[before_point < 0 ? 0 : digits - before_point];
    if (negative) *value = -*value;
    memcpy(&bits, value, sizeof bits);
    /* About half way between two floats, a second rounding could go the wrong way. */
    return single ? llabs((i64)(bits & 0x1fffffff) - 0x10000000) > 4 : whole <= (i64)1 << 53;
}

static int read_real(bytes at, bytes end, int single, double *value) {
    char text[64], *stop;
    size_t length = (size_t)(end - at);
    if (read_plain_decimal(at, end, single, value)) return 1;
    if (length >= sizeof text) return 0;
    memcpy(text, at, length);
    text[length] = 0;
    /* This keeps out hexadecimal, and the decimal comma of the process's locale. */
    if (strspn(text, "0123456789.+-eEnNaAiIfF") != length) return 0;
    *value = single ? strtof(text, &stop) : strtod(text, &stop);
    return stop == text + length;
}

/* Fields. */

enum { INT32, INT64, FLOAT32, FLOAT64, STRING };

/* `fallback` is the default: a number's bytes, or a string's span in the text. */
typedef struct { i64 place, kind, has_default, fallback; } Column;

typedef struct {
    const Column *columns;
    i64 column_count, row_count;
    long long fewest, most;
    unsigned char delimiter;
    int quotes, spaced, spare; /* With `spare`, empty fields may follow the last. */
    Py_buffer missing;
    char *values; /* 8 bytes for each row, column after column. 32-bit values fill the first half. */
    unsigned char *text;
    i64 text_used;
} Parser;

static int store(Parser *p, i64 number, i64 row, bytes at, bytes end, int escaped) {
    const Column *column = &p->columns[number];
    size_t width = column->kind == INT32 || column->kind == FLOAT32 ? 4 : 8;
    char *out = p->values + number * p->row_count * 8 + row * (i64)width;
    union { int32_t int32; i64 int64; float float32; double float64; } value;
    if (escaped || column->kind == STRING) {
        unsigned char *first = p->text + p->text_used, *next = first;
        if (escaped) for (; at < end; at += *at == '"' ? 2 : 1) *next++ = *at;
        else next = (unsigned char *)memcpy(first, at, (size_t)(end - at)) + (end - at);
        at = first, end = next;
    }
    if (at == end || (end - at == p->missing.len && !memcmp(at, p->missing.buf, (size_t)(end - at)))) {
        memcpy(out, &column->fallback, width);
        return column->has_default != 0;
    }
    if (column->kind == STRING) {
        value.int64 = p->text_used << 32 | (i64)(end - at);
        p->text_used += end - at;
    } else {
        i64 integer;
        double real;
        while (at < end && (*at == ' ' || *at == '\t')) at++;
        while (at < end && (end[-1] == ' ' || end[-1] == '\t')) end--;
        if (at == end) return 0;
        if (column->kind == FLOAT32 || column->kind == FLOAT64) {
            if (!read_real(at, end, width == 4, &real)) return 0;
            if (width == 4) value.float32 = (float)real;
            else value.float64 = real;
        } else {
            if (!read_integer(at, end, &integer)) return 0;
            if (width == 8) value.int64 = integer;
            else if (integer < INT32_MIN || integer > INT32_MAX) return 0;
            else value.int32 = (int32_t)integer;
        }
    }
    memcpy(out, &value, width);
    return 1;
}

static int read_record(Parser *p, const unsigned char *stops, i64 row, bytes at, bytes end) {
    i64 place = 0, number = 0;
    if (at == end) return 0;
    for (;; at++) {
        while (p->spaced && at < end && *at == ' ') at++;
        bytes first = at, last;
        int escaped = 0;
        if (p->quotes && at < end && *at == '"') {
            for (first = ++at;; at += 2, escaped = 1) {
                if ((at = memchr(at, '"', (size_t)(end - at))) == NULL) return 0;
                if (at + 1 == end || at[1] != '"') break;
            }
            last = at++;
        } else {
            while (at < end && !stops[*at]) at++;
            last = at;
        }
        if (at < end && *at != p->delimiter) return 0;
        if (number < p->column_count && p->columns[number].place == place && !store(p, number++, row, first, last, escaped))
            return 0;
        if (++place > p->most && !(p->spare && first == last)) return 0;
        if (at == end) return number == p->column_count && place >= p->fewest;
    }
}

static int read_records(Parser *p, const Py_buffer *data, const i64 *starts, const i64 *lengths, i64 room, char *left) {
    unsigned char stops[256] = {0};
    stops['"'] = p->quotes != 0;
    stops['\n'] = stops['\r'] = stops[p->delimiter] = 1;
    for (i64 row = 0; row < p->row_count; row++) {
        if (!is_inside(starts[row], lengths[row], data->len) || !is_inside(p->text_used, lengths[row], room)) return 0;
        bytes at = (bytes)data->buf + starts[row];
        left[row] = !read_record(p, stops, row, at, at + lengths[row]);
    }
    return 1;
}

static PyObject *parse(PyObject *module, PyObject *args) {
    Parser p;
    Py_buffer data, starts, lengths, columns, values, text, left;
    long long text_used;
    if (!PyArg_ParseTuple(args, "y*y*y*y*LLbpppy*w*w*Lw*", &data, &starts, &lengths, &columns, &p.fewest, &p.most,
                          &p.delimiter, &p.quotes, &p.spaced, &p.spare, &p.missing, &values, &text, &text_used, &left))
        return NULL;
    p.columns = columns.buf, p.column_count = columns.len / (Py_ssize_t)sizeof(Column), p.row_count = left.len;
    p.values = values.buf, p.text = text.buf, p.text_used = text_used;
    int ok = count_of(&starts) == left.len && count_of(&lengths) == left.len && text.len <= INT32_MAX &&
             count_of(&values) == p.column_count * left.len;
    Py_BEGIN_ALLOW_THREADS
    ok = ok && read_records(&p, &data, starts.buf, lengths.buf, text.len, left.buf);
    Py_END_ALLOW_THREADS
    Py_buffer *held[] = {&data, &starts, &lengths, &columns, &p.missing, &values, &text, &left};
    for (size_t i = 0; i < sizeof held / sizeof *held; i++) PyBuffer_Release(held[i]);
    return ok ? PyLong_FromLongLong(p.text_used) : misfit();
}

static PyMethodDef methods[] = {
    {"split", split, METH_VARARGS, "split(data, delimiter, quotes, spaced, last, spans) -> records found, bytes used"},
    {"gather", gather, METH_VARARGS, "gather(texts, which, spans, out)"},
    {"parse", parse, METH_VARARGS,
     "parse(data, starts, lengths, columns, fewest, most, delimiter, quotes, spaced, spare, missing, values, text,"
     " text_used, left) -> text used"},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_csv", NULL, 0, methods};

PyMODINIT_FUNC PyInit__csv(void) { return PyModule_Create(&definition); }
