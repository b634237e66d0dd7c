/* Hashes of many strings, and a hash index over them. `strings/kernels.py` is the caller.

   Strings arrive as three buffers: the bytes, and int64 starts and lengths. */

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdint.h>
#include <string.h>

typedef uint64_t u64;
typedef const unsigned char *bytes;

static inline u64 load32(bytes s) { return (u64)s[0] | (u64)s[1] << 8 | (u64)s[2] << 16 | (u64)s[3] << 24; }
static inline u64 load64(bytes s) { return load32(s) | load32(s + 4) << 32; }
static inline u64 rotate_right(u64 x, int by) { return x >> by | x << (64 - by); }
static inline u64 rotate_left(u64 x, int by) { return rotate_right(x, 64 - by); }
static inline u64 shift_mix(u64 x) { return x ^ x >> 47; }

static inline u64 load_tail(bytes s, size_t count) {
    u64 word = 0;
    for (size_t i = 0; i < count; i++) word |= (u64)s[i] << 8 * i;
    return word;
}

/* FarmHash's Fingerprint64. */

static const u64 K0 = 0xc3a5c85c97cb3127ULL, K1 = 0xb492b66fbe98f273ULL, K2 = 0x9ae16a3b2f90404fULL;

static inline u64 mix_pair(u64 u, u64 v, u64 mul) { return shift_mix((v ^ shift_mix((u ^ v) * mul)) * mul) * mul; }

static inline u64 farm_up_to_16(bytes s, size_t n) {
    u64 mul = K2 + n * 2;
    if (n >= 8) {
        u64 a = load64(s) + K2, b = load64(s + n - 8);
        return mix_pair(rotate_right(b, 37) * mul + a, (rotate_right(a, 25) + b) * mul, mul);
    }
    if (n >= 4) return mix_pair(n + (load32(s) << 3), load32(s + n - 4), mul);
    if (n == 0) return K2;
    return shift_mix((s[0] + ((u64)s[n / 2] << 8)) * K2 ^ (n + ((u64)s[n - 1] << 2)) * K0) * K2;
}

static u64 farm_up_to_64(bytes s, size_t n) {
    u64 mul = K2 + n * 2;
    u64 a = load64(s) * (n <= 32 ? K1 : K2), b = load64(s + 8);
    u64 c = load64(s + n - 8) * mul, d = load64(s + n - 16) * K2;
    u64 y = rotate_right(a + b, 43) + rotate_right(c, 30) + d;
    u64 z = mix_pair(y, a + rotate_right(b + K2, 18) + c, mul);
    if (n <= 32) return z;
    u64 e = load64(s + 16) * mul, f = load64(s + 24);
    u64 g = (y + load64(s + n - 32)) * mul, h = (z + load64(s + n - 24)) * mul;
    return mix_pair(rotate_right(e + f, 43) + rotate_right(g, 30) + h, e + rotate_right(f + a, 18) + g, mul);
}

typedef struct { u64 x, y, z, v[2], w[2]; } FarmState;

static inline void absorb_32(bytes s, u64 a, u64 b, u64 out[2]) {
    u64 last = load64(s + 24), first = a + load64(s);
    u64 sum = first + load64(s + 8) + load64(s + 16);
    out[0] = sum + last;
    out[1] = rotate_right(b + first + last, 21) + rotate_right(sum, 44) + first;
}

static inline void absorb_64(FarmState *t, bytes s, u64 mul, u64 weight) {
    u64 x = rotate_right(t->x + t->y + t->v[0] + load64(s + 8), 37) * mul ^ t->w[1] * weight;
    u64 y = rotate_right(t->y + t->v[1] + load64(s + 48), 42) * mul + t->v[0] * weight + load64(s + 40);
    u64 z = rotate_right(t->z + t->w[0], 33) * mul;
    absorb_32(s, t->v[1] * mul, x + t->w[0], t->v);
    absorb_32(s + 32, z + t->w[1], y + load64(s + 16), t->w);
    t->x = z, t->y = y, t->z = x;
}

static u64 farm_long(bytes s, size_t n) {
    FarmState t = {81 * K2 + load64(s), 81 * K1 + 113, 0, {0, 0}, {0, 0}};
    t.z = shift_mix(t.y * K2 + 113) * K2;
    for (size_t at = 0; at + 64 < n; at += 64) absorb_64(&t, s + at, K1, 1);
    u64 mul = K1 + ((t.z & 0xff) << 1);
    t.w[0] += (n - 1) & 63;
    t.v[0] += t.w[0];
    t.w[0] += t.v[0];
    absorb_64(&t, s + n - 64, mul, 9);
    u64 low = mix_pair(t.v[0], t.w[0], mul) + shift_mix(t.y) * K0 + t.z;
    return mix_pair(low, mix_pair(t.v[1], t.w[1], mul) + t.x, mul);
}

static inline u64 farm(bytes s, size_t n) {
    return n <= 16 ? farm_up_to_16(s, n) : n <= 64 ? farm_up_to_64(s, n) : farm_long(s, n);
}

/* MurmurHash64A. */

static u64 murmur(bytes s, size_t n, u64 seed) {
    const u64 mul = 0xc6a4a7935bd1e995ULL;
    u64 h = seed ^ n * mul;
    for (; n >= 8; s += 8, n -= 8) h = (h ^ shift_mix(load64(s) * mul) * mul) * mul;
    if (n) h = (h ^ load_tail(s, n)) * mul;
    return shift_mix(shift_mix(h) * mul);
}

/* SipHash-2-4. */

static inline void sip_rounds(u64 v[4], int count) {
    while (count--) {
        v[0] += v[1], v[1] = rotate_left(v[1], 13) ^ v[0], v[0] = rotate_left(v[0], 32);
        v[2] += v[3], v[3] = rotate_left(v[3], 16) ^ v[2];
        v[0] += v[3], v[3] = rotate_left(v[3], 21) ^ v[0];
        v[2] += v[1], v[1] = rotate_left(v[1], 17) ^ v[2], v[2] = rotate_left(v[2], 32);
    }
}

static u64 sip(bytes s, size_t n, u64 key0, u64 key1) {
    u64 v[4] = {key0 ^ 0x736f6d6570736575ULL, key1 ^ 0x646f72616e646f6dULL,
                key0 ^ 0x6c7967656e657261ULL, key1 ^ 0x7465646279746573ULL};
    for (size_t at = 0; at <= n; at += 8) {
        u64 word = n - at >= 8 ? load64(s + at) : load_tail(s + at, n - at) | (u64)n << 56;
        v[3] ^= word;
        sip_rounds(v, 2);
        v[0] ^= word;
    }
    v[2] ^= 0xff;
    sip_rounds(v, 4);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

/* The module. */

typedef struct { Py_buffer data, starts, lengths; } Strings;

#define STRINGS "y*y*y*"
#define PARTS_OF(s) &(s).data, &(s).starts, &(s).lengths

static inline int64_t *ints(const Py_buffer *buffer) { return (int64_t *)buffer->buf; }
static inline Py_ssize_t count_of(const Py_buffer *buffer) { return buffer->len / 8; }
static inline size_t length_at(const Strings *s, Py_ssize_t i) { return (size_t)ints(&s->lengths)[i]; }
static inline bytes text_at(const Strings *s, Py_ssize_t i) { return (bytes)s->data.buf + ints(&s->starts)[i]; }

static void release(Strings *s) {
    PyBuffer_Release(&s->data);
    PyBuffer_Release(&s->starts);
    PyBuffer_Release(&s->lengths);
}

static int holds(const Strings *s, Py_ssize_t count) {
    return count_of(&s->starts) == count && count_of(&s->lengths) == count;
}

static inline int span_fits(const Strings *s, Py_ssize_t i) {
    u64 start = (u64)ints(&s->starts)[i], size = (u64)s->data.len;
    return start <= size && length_at(s, i) <= size - start;
}

static PyObject *outcome(int ok) {
    if (ok) Py_RETURN_NONE;
    PyErr_SetString(PyExc_ValueError, "the strings' spans do not fit their buffers");
    return NULL;
}

enum { FARM, MURMUR, SIP };

static int hash_all(int kind, const Strings *s, u64 key0, u64 key1, const Py_buffer *out) {
    if (!holds(s, count_of(out))) return 0;
    for (Py_ssize_t i = 0; i < count_of(out); i++) {
        size_t n = length_at(s, i);
        if (n && !span_fits(s, i)) return 0;
        bytes text = text_at(s, i);
        u64 found = kind == FARM ? farm(text, n) : kind == MURMUR ? murmur(text, n, key0) : sip(text, n, key0, key1);
        ints(out)[i] = (int64_t)found;
    }
    return 1;
}

static PyObject *hash(PyObject *module, PyObject *args) {
    int kind, ok;
    Strings s;
    unsigned long long key0, key1;
    Py_buffer out;
    if (!PyArg_ParseTuple(args, "i" STRINGS "KKw*", &kind, PARTS_OF(s), &key0, &key1, &out)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    ok = hash_all(kind, &s, key0, key1, &out);
    Py_END_ALLOW_THREADS
    release(&s);
    PyBuffer_Release(&out);
    return outcome(ok);
}

/* `slots` is an open-addressing table of positions in `keys`, with -1 for a free slot. Its size is a power of
   two above the number of keys. Each query's position, or -1, goes to `out`. With `inserting`, the queries are
   the keys themselves, and each new one takes a slot; that is when the keys' spans are checked. */
static int find_all(const Strings *keys, const Py_buffer *slots, const Strings *queries, int inserting,
                    const Py_buffer *out) {
    u64 mask = (u64)count_of(slots) - 1;
    if (!holds(queries, count_of(out)) || count_of(slots) <= count_of(&keys->starts) || (mask & (mask + 1))) return 0;
    for (Py_ssize_t i = 0; i < count_of(out); i++) {
        size_t n = length_at(queries, i);
        if (n && !span_fits(queries, i)) return 0;
        bytes text = text_at(queries, i);
        u64 slot = farm(text, n) & mask;
        int64_t held;
        while ((held = ints(slots)[slot]) >= 0 &&
               (length_at(keys, held) != n || (n && memcmp(text_at(keys, held), text, n))))
            slot = (slot + 1) & mask;
        if (inserting && held < 0) held = ints(slots)[slot] = i;
        ints(out)[i] = held;
    }
    return 1;
}

static PyObject *find(PyObject *module, PyObject *args) {
    Strings keys, queries;
    Py_buffer slots, out;
    int inserting, ok;
    if (!PyArg_ParseTuple(args, STRINGS "w*" STRINGS "pw*", PARTS_OF(keys), &slots, PARTS_OF(queries), &inserting, &out))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    ok = find_all(&keys, &slots, &queries, inserting, &out);
    Py_END_ALLOW_THREADS
    release(&keys);
    release(&queries);
    PyBuffer_Release(&slots);
    PyBuffer_Release(&out);
    return outcome(ok);
}

static PyMethodDef methods[] = {
    {"hash", hash, METH_VARARGS, "hash(kind, *strings, key0, key1, out)"},
    {"find", find, METH_VARARGS, "find(*keys, slots, *queries, inserting, out)"},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_strings", NULL, 0, methods};

PyMODINIT_FUNC PyInit__strings(void) { return PyModule_Create(&definition); }
