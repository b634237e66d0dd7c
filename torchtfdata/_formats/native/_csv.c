/* Finds the records of CSV text and reads their fields. `_formats/text/pieces.py`, `_ops/csv` and
   `to_number` are the callers.

   Only well-formed records are read here. Any other is marked, and Python decides what it means. */

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "decimals.h"

/* A span is a start in the high half of a number and a length in the low half. */
#define SPAN_LENGTH 0xffffffffLL

enum { WORTH_RELEASING_NUMBERS = 1 << 12 };

static inline i64 count_of(const Py_buffer *buffer) { return buffer->len / (Py_ssize_t)sizeof(i64); }
static inline int is_line_end(unsigned char c) { return c == '\n' || c == '\r'; }
static inline int is_inside(i64 start, i64 length, i64 size) {
    return start >= 0 && length >= 0 && start <= size && length <= size - start;
}

static PyObject *misfit(void) {
    PyErr_SetString(PyExc_ValueError, "a span or an output buffer is out of range");
    return NULL;
}

/* Finds four kinds of byte, a block at a time: no search branches on the length of a field. */
typedef struct {
    unsigned char kinds[4];
    bytes block, limit; /* `limit` is the end of the buffer. */
    u64 stops;          /* A bit for each byte of the block. */
} Scanner;

static u64 stops_in(const Scanner *s, bytes block) {
    const unsigned char a = s->kinds[0], b = s->kinds[1], c = s->kinds[2], d = s->kinds[3];
    unsigned char last[BLOCK_BYTES], marks[BLOCK_BYTES];
    if (s->limit - block < BLOCK_BYTES) block = memcpy(memset(last, 0, sizeof last), block, (size_t)(s->limit - block));
    for (int i = 0; i < BLOCK_BYTES; i++)
        marks[i] = (unsigned char)-((block[i] == a) | (block[i] == b) | (block[i] == c) | (block[i] == d));
    return high_bits_of(marks);
}

/* For line ends and two other bytes. */
static Scanner scanner_for(bytes data, i64 size, unsigned char one, unsigned char other) {
    Scanner s = {{'\n', '\r', one, other}, data, data + size, 0};
    if (size) s.stops = stops_in(&s, data);
    return s;
}

/* The first such byte from `at` on, or `end`. */
static inline bytes next_stop(Scanner *s, bytes at, bytes end) {
    for (;;) {
        const size_t offset = (size_t)(at - s->block);
        if (offset < BLOCK_BYTES) {
            const u64 stops = s->stops >> offset;
            const i64 skipped = stops ? low_clear_bits(stops) : (i64)(BLOCK_BYTES - offset);
            if (skipped >= end - at) return end;
            at += skipped;
            if (stops) return at;
        }
        s->stops = stops_in(s, s->block = at);
    }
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
    Scanner scanner = scanner_for(data, size, '\n', quotes ? '"' : '\n');
    i64 count = 0;
    while (start < end) {
        bytes at = start;
        for (;;) {
            at = next_stop(&scanner, at, end);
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

/* Fields. */

/* `fallback` is the default: a number's bytes, or a string's span in the text. */
typedef struct { i64 place, kind, has_default, fallback; } Column;

typedef struct {
    const Column *columns;
    i64 column_count, row_count, pitch;
    long long fewest, most;
    unsigned char delimiter;
    int quotes, spaced, spare; /* With `spare`, empty fields may follow the last. */
    Py_buffer missing;
    char *values; /* `pitch` entries of 8 bytes for each column. 32-bit values lie end to end too. */
    unsigned char *text;
    i64 text_used;
} Parser;

static inline void put(const Parser *p, i64 number, i64 row, const void *value) {
    char *out = p->values + number * p->pitch * 8;
    if (p->columns[number].kind == INT32 || p->columns[number].kind == FLOAT32) memcpy(out + row * 4, value, 4);
    else memcpy(out + row * 8, value, 8);
}

static inline int is_missing(const Parser *p, bytes at, bytes end) {
    const bytes missing = p->missing.buf;
    return p->missing.len && !((end - at - p->missing.len) | (*at ^ *missing)) && !memcmp(at, missing, (size_t)(end - at));
}

static int store(Parser *p, i64 number, i64 row, bytes at, bytes end, int escaped) {
    const Column *column = &p->columns[number];
    Value value;
    if (escaped || column->kind == STRING) {
        unsigned char *first = p->text + p->text_used, *next = first;
        if (escaped) for (; at < end; at += *at == '"' ? 2 : 1) *next++ = *at;
        else next = (unsigned char *)memcpy(first, at, (size_t)(end - at)) + (end - at);
        at = first, end = next;
    }
    if (at == end || is_missing(p, at, end)) {
        put(p, number, row, &column->fallback);
        return column->has_default != 0;
    }
    if (column->kind == STRING) {
        value.int64 = p->text_used << 32 | (i64)(end - at);
        p->text_used += end - at;
    } else if (!read_number(at, end, column->kind, &value)) {
        return 0;
    }
    put(p, number, row, &value);
    return 1;
}

/* Stores the fields from `place` on for as long as they are wanted plain numbers with a delimiter after them, without
   looking for their ends first. Returns how many. */
static inline i64 store_plain_run(const Parser *parser, i64 first, i64 place, i64 row, bytes *from, bytes end, bytes limit) {
    const Parser p = *parser; /* A copy that stores cannot alias. */
    bytes at = *from;
    i64 number = first;
    for (; number < p.column_count && at < end; number++, place++) {
        const Column *column = &p.columns[number];
        Value value = {0};
        if (column->place != place || column->kind == STRING || place >= p.most) break;
        bytes stop = read_plain(at, end, limit, column->kind, &value);
        if (!stop || stop == end || *stop != p.delimiter) break;
        if (is_missing(&p, at, stop)) {
            if (!column->has_default) break;
            value.int64 = column->fallback;
        }
        put(&p, number, row, &value);
        at = stop + 1;
    }
    *from = at;
    return number - first;
}

static int read_record(Parser *p, Scanner *scanner, i64 row, bytes at, bytes end) {
    const int delimiter_ends_numbers = !is_digit(p->delimiter) && p->delimiter != '+' && p->delimiter != '-' && p->delimiter != '.';
    i64 place = 0, number = 0;
    if (at == end) return 0;
    for (;; at++) {
        if (delimiter_ends_numbers && number < p->column_count && p->columns[number].kind != STRING &&
            p->columns[number].place == place) {
            i64 stored = store_plain_run(p, number, place, row, &at, end, scanner->limit);
            number += stored, place += stored;
        }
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
            last = at = next_stop(scanner, at, end);
        }
        if (at < end && *at != p->delimiter) return 0;
        if (number < p->column_count && p->columns[number].place == place && !store(p, number++, row, first, last, escaped))
            return 0;
        if (++place > p->most && !(p->spare && first == last)) return 0;
        if (at == end) return number == p->column_count && place >= p->fewest;
    }
}

static int read_records(Parser *p, const Py_buffer *data, const i64 *starts, const i64 *lengths, i64 room, char *left) {
    Scanner scanner = scanner_for(data->buf, data->len, p->delimiter, p->quotes ? '"' : '\n');
    for (i64 row = 0; row < p->row_count; row++) {
        if (!is_inside(starts[row], lengths[row], data->len) || !is_inside(p->text_used, lengths[row], room)) return 0;
        bytes at = (bytes)data->buf + starts[row];
        left[row] = !read_record(p, &scanner, row, at, at + lengths[row]);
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
    p.pitch = p.column_count ? count_of(&values) / p.column_count : left.len;
    int ok = count_of(&starts) == left.len && count_of(&lengths) == left.len && text.len <= INT32_MAX && p.pitch >= left.len;
    Py_BEGIN_ALLOW_THREADS
    ok = ok && read_records(&p, &data, starts.buf, lengths.buf, text.len, left.buf);
    Py_END_ALLOW_THREADS
    Py_buffer *held[] = {&data, &starts, &lengths, &columns, &p.missing, &values, &text, &left};
    for (size_t i = 0; i < sizeof held / sizeof *held; i++) PyBuffer_Release(held[i]);
    return ok ? PyLong_FromLongLong(p.text_used) : misfit();
}

static PyObject *numbers(PyObject *module, PyObject *args) {
    Py_buffer data, starts, lengths, out;
    int real;
    if (!PyArg_ParseTuple(args, "y*y*y*pw*", &data, &starts, &lengths, &real, &out)) return NULL;
    const i64 *from = starts.buf, *sizes = lengths.buf, kind = real ? FLOAT64 : INT64;
    const bytes text = data.buf;
    int ok = starts.len == out.len && lengths.len == out.len;
    PyThreadState *released = count_of(&out) < WORTH_RELEASING_NUMBERS ? NULL : PyEval_SaveThread();
    for (i64 i = 0; ok && i < count_of(&out); i++) {
        ok = is_inside(from[i], sizes[i], data.len) &&
             read_number(text + from[i], text + from[i] + sizes[i], kind, (Value *)out.buf + i);
    }
    if (released) PyEval_RestoreThread(released);
    Py_buffer *held[] = {&data, &starts, &lengths, &out};
    for (size_t i = 0; i < sizeof held / sizeof *held; i++) PyBuffer_Release(held[i]);
    return PyBool_FromLong(ok);
}

static PyMethodDef methods[] = {
    {"split", split, METH_VARARGS, "split(data, delimiter, quotes, spaced, last, spans) -> records found, bytes used"},
    {"gather", gather, METH_VARARGS, "gather(texts, which, spans, out)"},
    {"parse", parse, METH_VARARGS,
     "parse(data, starts, lengths, columns, fewest, most, delimiter, quotes, spaced, spare, missing, values, text,"
     " text_used, left) -> text used"},
    {"numbers", numbers, METH_VARARGS, "numbers(data, starts, lengths, real, out) -> whether it read them all"},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_csv", NULL, 0, methods};

PyMODINIT_FUNC PyInit__csv(void) { return PyModule_Create(&definition); }
