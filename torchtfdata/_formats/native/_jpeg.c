/* Cuts a rectangle of blocks out of a baseline JPEG scan without decoding them. `pictures/jpeg_windows.py` is the only
 * caller, and says what for. Anything unusual in the data gives None, and is left to the decoder. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "wide.h"

typedef Py_ssize_t Size;

enum {
    QUICK = 11,             /* Bits that one look at a table covers. */
    END_OF_BLOCK = 64,      /* As a number of coefficients to advance by. */
    MOST_BLOCKS = 10,       /* In one unit: the blocks of all components that are coded together. */
    UNIT_BYTES = MOST_BLOCKS * 256, /* 64 symbols of up to 31 bits for each block. */
};

/* A symbol's length with the value bits that follow it, its meaning (a DC size, or how far AC advances), and the
 * length of its code alone. */
typedef struct {
    uint8_t bits, meaning, code, unused;
} Symbol;

/* All the AC symbols whose codes lie within one look. `before` is how far they advance without the last. */
typedef struct {
    uint8_t bits, advance, before, unused;
} Stride;

typedef struct {
    Stride strides[1 << QUICK];
    Symbol quick[1 << QUICK]; /* `bits` is 0 for a longer code. */
    uint32_t limit[17];       /* By length: the first 16 bits of all codes up to that length lie below it. */
    int32_t offset[17];
    const uint8_t *values;
    int is_ac;
} Table;

static inline Symbol symbol_of(int length, int value, int is_ac) {
    if (!is_ac) return (Symbol){length + (value & 15), value, length, 0};
    const int advance = value & 15 || value == 0xF0 ? (value >> 4) + 1 : END_OF_BLOCK;
    return (Symbol){length + (value & 15), advance, length, 0};
}

/* `definition` is as in a DHT segment: 16 counts, then the values. */
static int build(Table *t, const uint8_t *definition, Size size, int is_ac) {
    uint32_t code = 0;
    int seen = 0;
    if (size < 16) return 0;
    memset(t->quick, 0, sizeof t->quick);
    t->values = definition + 16, t->is_ac = is_ac;
    for (int length = 1; length <= 16; length++, code <<= 1) {
        const int count = definition[length - 1];
        if (16 + seen + count > size || code + count >= 1u << length) return 0;
        t->offset[length] = seen - (int32_t)code;
        for (int n = 0; n < count; n++, code++, seen++)
            for (uint32_t rest = 0; length <= QUICK && rest < 1u << (QUICK - length); rest++)
                t->quick[code << (QUICK - length) | rest] = symbol_of(length, t->values[seen], is_ac);
        t->limit[length] = code << (16 - length);
    }
    for (int n = 0; !is_ac && n < seen; n++)
        if (t->values[n] > 15) return 0;
    for (uint32_t look = 0; is_ac && look < 1 << QUICK; look++) {
        Stride s = {t->quick[look].bits, t->quick[look].meaning, 0, 0};
        while (s.bits && s.bits < QUICK && s.advance < END_OF_BLOCK) {
            const Symbol next = t->quick[look << s.bits & ((1 << QUICK) - 1)];
            if (!next.bits || s.bits + next.code > QUICK) break;
            s = (Stride){s.bits + next.bits, s.advance + next.meaning, s.advance, 0};
        }
        t->strides[look] = s.bits ? s : (Stride){0, END_OF_BLOCK, END_OF_BLOCK, 0};
    }
    return 1;
}

/* The symbol at the top of `window`. Its `bits` are 0 if there is no such code. */
static inline Symbol look_up(const Table *t, uint64_t window) {
    const Symbol found = t->quick[window >> (64 - QUICK)];
    if (found.bits) return found;
    for (int length = QUICK + 1; length <= 16; length++)
        if (window >> 48 < t->limit[length])
            return symbol_of(length, t->values[t->offset[length] + (int32_t)(window >> (64 - length))], t->is_ac);
    return found;
}

/* At least 57 bits, from bit `at` on. Compilers make one load of this. */
static inline uint64_t bits_at(const uint8_t *data, uint64_t at) {
    const uint8_t *b = data + (at >> 3);
    return ((uint64_t)b[0] << 56 | (uint64_t)b[1] << 48 | (uint64_t)b[2] << 40 | (uint64_t)b[3] << 32 |
            (uint64_t)b[4] << 24 | (uint64_t)b[5] << 16 | (uint64_t)b[6] << 8 | b[7]) << (at & 7);
}

/* Where a block's AC coefficients end, or 0 if they are broken. */
static inline uint64_t after_ac(const Table *t, const uint8_t *data, uint64_t at) {
    for (int k = 1;;) {
        uint64_t window = bits_at(data, at);
        Stride s = t->strides[window >> (64 - QUICK)];
        if (k + s.advance < 64) { /* A stride has at most 26 bits, so a second one fits in the window. */
            at += s.bits, k += s.advance, window <<= s.bits;
            s = t->strides[window >> (64 - QUICK)];
            if (k + s.advance < 64) {
                at += s.bits, k += s.advance;
                continue;
            }
        }
        if (k + s.before < 64) return at + s.bits;
        const Symbol one = look_up(t, window);
        if (!one.bits) return 0;
        at += one.bits;
        if ((k += one.meaning) >= 64) return at;
    }
}

typedef struct {
    uint8_t *next;
    uint64_t held; /* Fewer than 8 bits, at the top. */
    int count;
} Writer;

/* `top` has `count` bits, at most 56, and zeros below. */
static inline void put(Writer *w, uint64_t top, int count) {
    const uint64_t held = w->held | top >> w->count;
    uint8_t *const next = w->next;
    const int total = w->count + count;
    for (int n = 0; n < 8; n++) next[n] = (uint8_t)(held >> (56 - 8 * n));
    w->next = next + (total >> 3), w->held = held << (total & ~7), w->count = total & 7;
}

static inline void copy_bits(Writer *w, const uint8_t *data, uint64_t from, uint64_t to) {
    for (; from < to; from += 56) {
        const int count = to - from < 56 ? (int)(to - from) : 56;
        put(w, bits_at(data, from) & ~(~(uint64_t)0 >> count), count);
    }
}

/* A difference of DC, in the code that has four bits for each size. */
static inline int put_dc(Writer *w, int difference) {
    const int magnitude = abs(difference);
    const float exact = (float)magnitude;
    uint32_t pattern;
    memcpy(&pattern, &exact, sizeof pattern);
    const int size = magnitude ? (int)(pattern >> 23) - 126 : 0; /* The exponent counts its bits. */
    const uint64_t value = (uint64_t)(difference < 0 ? difference - 1 : difference) & ((1u << size) - 1);
    put(w, ((uint64_t)size << size | value) << (60 - size), 4 + size);
    return size <= 11;
}

/* Copies a scan without the zero after each 0xFF. Returns its length, or -1 unless the file's end follows it. */
static Size unstuff(const uint8_t *in, const uint8_t *end, uint8_t *out) {
    for (const uint8_t *const start = out;;) {
        const uint8_t *mark = memchr(in, 0xFF, end - in);
        if (!mark || mark + 1 == end) return -1;
        memcpy(out, in, mark + 1 - in);
        out += mark + 1 - in, in = mark + 2;
        if (mark[1]) return mark[1] == 0xD9 ? out - 1 - start : -1;
    }
}

static Size stuff(const uint8_t *in, const uint8_t *end, uint8_t *out) {
    const uint8_t *const start = out;
    while (in < end) {
        const uint8_t *mark = memchr(in, 0xFF, end - in);
        const Size run = (mark ? mark + 1 : end) - in;
        memcpy(out, in, run);
        out += run, in += run;
        if (mark) *out++ = 0;
    }
    return out - start;
}

typedef struct {
    Size across, top, bottom, left, right; /* In units. */
    Size blocks;
    const uint8_t *layout; /* For each block of a unit: its component, DC table and AC table. */
    Table tables[4];
} Plan;

WIDE static int cut_units(const Plan *p, const uint8_t *data, Size size, Writer *w) {
    int level[4] = {0}, written[4] = {0};
    uint64_t at = 0;
    for (Size row = 0; row < p->bottom; row++)
        for (Size column = 0; column < p->across; column++) {
            const int kept = row >= p->top && column >= p->left && column < p->right;
            for (const uint8_t *block = p->layout; block < p->layout + 3 * p->blocks; block += 3) {
                const uint64_t window = bits_at(data, at);
                const Symbol dc = look_up(&p->tables[block[1]], window);
                if (!dc.bits || dc.meaning > 11) return 0;
                const int mask = (1 << dc.meaning) - 1, value = (int)(window >> (64 - dc.bits)) & mask;
                const int now = level[block[0]] += 2 * value > mask ? value : value - mask;
                const uint64_t start = at + dc.bits;
                if (abs(now) > 2047 || !(at = after_ac(&p->tables[block[2]], data, start))) return 0;
                if (kept) {
                    if (!put_dc(w, now - written[block[0]])) return 0;
                    written[block[0]] = now;
                    copy_bits(w, data, start, at);
                }
            }
            if (at > 8 * (uint64_t)size) return 0;
        }
    put(w, (uint64_t)0x7F << 57, 7);
    return 1;
}

/* cut(file, scan_at, (dc0, dc1, ac0, ac1), layout, across, top, bottom, left, right): the scan of those units. */
static PyObject *cut(PyObject *self, PyObject *args) {
    Plan p;
    const uint8_t *file, *definitions[4];
    Size size, scan_at, sizes[4], layout_size, length = -1;
    if (!PyArg_ParseTuple(args, "y#n(y#y#y#y#)y#nnnnn", &file, &size, &scan_at, &definitions[0], &sizes[0],
                          &definitions[1], &sizes[1], &definitions[2], &sizes[2], &definitions[3], &sizes[3], &p.layout,
                          &layout_size, &p.across, &p.top, &p.bottom, &p.left, &p.right))
        return NULL;
    p.blocks = layout_size / 3;
    int sound = scan_at >= 0 && scan_at < size && p.blocks >= 1 && p.blocks <= MOST_BLOCKS;
    for (Size n = 0; sound && n < 3 * p.blocks; n += 3)
        sound = p.layout[n] < 4 && p.layout[n + 1] < 2 && p.layout[n + 2] >> 1 == 1;
    if (!sound) Py_RETURN_NONE;
    /* A block has two bits at least, and its new DC has 14 more at most. The pages that stay unused cost nothing. */
    const Size in_room = size + UNIT_BYTES + 16, out_room = 8 * in_room;
    uint8_t *const data = malloc(in_room + 3 * out_room), *cropped, *stuffed;
    if (!data) return PyErr_NoMemory();
    cropped = data + in_room, stuffed = cropped + out_room;
    Py_BEGIN_ALLOW_THREADS
    for (int n = 0; n < 4; n++) sound = sound && build(&p.tables[n], definitions[n], sizes[n], n >= 2);
    const Size scan = sound ? unstuff(file + scan_at, file + size, data) : -1;
    if (scan >= 0) {
        Writer writer = {cropped, 0, 0};
        memset(data + scan, 0, UNIT_BYTES + 16);
        if (cut_units(&p, data, scan, &writer)) length = stuff(cropped, writer.next, stuffed);
    }
    Py_END_ALLOW_THREADS
    PyObject *result = length < 0 ? Py_NewRef(Py_None) : PyBytes_FromStringAndSize((char *)stuffed, length);
    free(data);
    return result;
}

static PyMethodDef functions[] = {{"cut", cut, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_jpeg", NULL, 0, functions, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit__jpeg(void) { return PyModule_Create(&module); }
