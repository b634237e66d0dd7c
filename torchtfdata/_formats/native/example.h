/* Examples and SequenceExamples to columns: the twin of the protobuf path in examples.py.
   It takes the encodings that writers produce and declines the rest. Nothing here touches Python. */
#ifndef TORCHTFDATA_EXAMPLE_H
#define TORCHTFDATA_EXAMPLE_H

#include <stdlib.h>

#include "little_endian.h"
#include "prefetch.h"
#include "varints.h"

enum { BYTES = 1, FLOAT = 2, INT64 = 3 };
enum { VARYING = -1, STEPS = -2 };
enum { PARSED = 0, DECLINED = 1, OUT_OF_MEMORY = 2 };
enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };
#define TAG(number, wire_type) ((number) << 3 | (wire_type))
#define TRY(call)                  \
    do {                           \
        int status = (call);       \
        if (status) return status; \
    } while (0)

/* Features are located for this many records, then decoded field by field. Branches then go the same way
   for a while, whatever the order of the keys, and each column is written in whole cache lines. */
enum { TILE = 16 };

typedef struct {
    const uint8_t *start, *end;
} Span;

typedef struct {
    const uint8_t *key;
    size_t key_size;
    int kind;
    int64_t size; /* Values in each record, or VARYING or STEPS. */
} Field;

/* All that it takes to recognise a short key. */
typedef struct {
    uint64_t hash;
    uint32_t form;   /* See key_form(); 0 in an empty slot. */
    uint32_t number; /* The field's. */
} Slot;

typedef struct {
    Field *fields;
    size_t field_count;
    int sequences;
    Slot *table; /* Open addressing. */
    int table_bits;
} Layout;

/* Counted in entries. Those of fixed fields belong to the caller and never grow. */
typedef struct {
    uint8_t *data;
    size_t used, capacity;
} Buffer;

/* For BYTES, `values` holds offsets into the records' buffer. */
typedef struct {
    Buffer values, lengths, splits, steps;
} Column;

static inline size_t entry_bytes(int kind) { return kind == FLOAT ? 4 : 8; }

/* ---- The wire format. `limit` is the end of the whole buffer: words may be loaded up to there. */

static inline int read_varint(Span *from, uint64_t *value) {
    *value = 0;
    for (int shift = 0; from->start < from->end; shift += 7) {
        uint64_t byte = *from->start++;
        if (shift == 63 && byte > 1) break;
        *value |= (byte & 127) << shift;
        if (byte < 128) return PARSED;
    }
    return DECLINED;
}

/* The same with no branch on the length, which numbers in a list seldom share. */
static inline int read_number(Span *from, const uint8_t *limit, uint64_t *value) {
    const uint64_t high_bits = 0x8080808080808080u;
    uint64_t word = limit - from->start >= 8 ? load64(from->start) : high_bits, stops = ~word & high_bits;
    if (!stops) return read_varint(from, value);
    size_t size = (size_t)low_clear_bits(stops) / 8 + 1;
    if (size > (size_t)(from->end - from->start)) return DECLINED;
    from->start += size;
    *value = joined_groups(word & (stops ^ (stops - 1)) & ~high_bits);
    return PARSED;
}

static inline int take(Span *from, uint64_t size, Span *part) {
    if (size > (uint64_t)(from->end - from->start)) return DECLINED;
    part->start = from->start;
    part->end = from->start += size;
    return PARSED;
}

/* Reads a length-delimited field, which must have this number. */
static inline int read_field(Span *from, int number, Span *content) {
    const uint8_t *start = from->start;
    if (from->end - start < 2 || start[0] != TAG(number, DELIMITED)) return DECLINED;
    uint64_t size = start[1];
    from->start += 2;
    if (size > 127) {
        from->start--;
        if (read_varint(from, &size) || from->start - start > 6 || size >= 0x7FFFFFFF) return DECLINED;
    }
    return take(from, size, content);
}

static int skip_field(Span *from) {
    int tag = *from->start;
    uint64_t value;
    Span skipped;
    if (tag < 8 || tag > 127) return DECLINED;
    if ((tag & 7) == DELIMITED) return read_field(from, tag >> 3, &skipped);
    from->start++;
    if ((tag & 7) == VARINT) return read_varint(from, &value);
    return (tag & 7) == FIXED64 ? take(from, 8, &skipped) : (tag & 7) == FIXED32 ? take(from, 4, &skipped) : DECLINED;
}

/* ---- Finding the fields. */

/* Keys of one size, up to 8 bytes, never collide. */
static inline uint64_t hash_key(const uint8_t *key, size_t size, const uint8_t *limit) {
    const uint64_t odd = 0x9E3779B97F4A7C15u;
    uint64_t hash = 0, last = 0;
    for (; size > 8; key += 8, size -= 8) {
        hash = (hash ^ load64(key)) * odd;
        hash ^= hash >> 29;
    }
    if (size && limit - key >= 8) {
        last = load64(key) & ~(uint64_t)0 >> (64 - 8 * size);
    } else {
        for (size_t i = 0; i < size; i++) last |= (uint64_t)key[i] << 8 * i;
    }
    return (hash ^ last) * odd;
}

/* Sizes are below 2**31 - 1, so this is never 0, and differs for each size and each of the two maps. */
static inline uint32_t key_form(size_t size, int steps) { return (uint32_t)(2 * size + 1) + (uint32_t)steps; }

static int build_table(Layout *layout) {
    for (layout->table_bits = 4; (size_t)1 << layout->table_bits < 16 * layout->field_count;) layout->table_bits++;
    size_t mask = ((size_t)1 << layout->table_bits) - 1;
    if (!(layout->table = calloc(mask + 1, sizeof(Slot)))) return OUT_OF_MEMORY;
    for (size_t i = 0; i < layout->field_count; i++) {
        const Field *field = &layout->fields[i];
        if (field->key_size >= 0x7FFFFFFF) continue; /* No record holds such a key. */
        uint64_t hash = hash_key(field->key, field->key_size, field->key + field->key_size);
        size_t slot = (size_t)(hash >> (64 - layout->table_bits));
        while (layout->table[slot].form) slot = (slot + 1) & mask;
        layout->table[slot] = (Slot){hash, key_form(field->key_size, field->size == STEPS), (uint32_t)i};
    }
    return PARSED;
}

/* Reads an entry of a map. Most are under 128 bytes, so that one comparison covers two tags and two lengths. */
static inline int read_entry(Span *map, Span *key, Span *value) {
    const uint8_t *start = map->start;
    const size_t left = (size_t)(map->end - start);
    if (left >= 4 && (load32(start) & 0x80FF80FFu) == (TAG(1, DELIMITED) | TAG(1, DELIMITED) << 16)) {
        const size_t end = 2 + (size_t)start[1], key_end = 4 + (size_t)start[3];
        if (end <= left && key_end + 2 <= end && start[key_end] == TAG(2, DELIMITED) &&
            key_end + 2 + start[key_end + 1] == end) {
            *key = (Span){start + 4, start + key_end};
            *value = (Span){start + key_end + 2, map->start = start + end};
            return PARSED;
        }
    }
    Span entry;
    TRY(read_field(map, 1, &entry));
    TRY(read_field(&entry, 1, key));
    *value = entry;
    return entry.start < entry.end && (read_field(&entry, 2, value) || entry.start < entry.end) ? DECLINED : PARSED;
}

/* Notes where each wanted entry of a map lies. A later entry replaces an earlier one. */
static inline int locate_entries(const Layout *layout, Span map, int steps, const uint8_t *limit, Span *found) {
    const Layout own = *layout; /* A copy that stores to `found` cannot alias. */
    const size_t mask = ((size_t)1 << own.table_bits) - 1;
    while (map.start < map.end) {
        Span key, value;
        TRY(read_entry(&map, &key, &value));
        size_t size = (size_t)(key.end - key.start);
        uint64_t hash = hash_key(key.start, size, limit);
        for (size_t at = (size_t)(hash >> (64 - own.table_bits)); own.table[at].form; at = (at + 1) & mask) {
            const Slot *slot = &own.table[at];
            if (slot->hash == hash && slot->form == key_form(size, steps) &&
                (size <= 8 || !memcmp(own.fields[slot->number].key, key.start, size))) {
                found[(size_t)slot->number * TILE] = value;
                break;
            }
        }
    }
    return PARSED;
}

static int locate_fields(const Layout *layout, Span record, const uint8_t *limit, Span *found) {
    while (record.start < record.end) {
        int steps = layout->sequences && *record.start == TAG(2, DELIMITED);
        if (steps || *record.start == TAG(1, DELIMITED)) {
            Span map;
            TRY(read_field(&record, 1 + steps, &map));
            TRY(locate_entries(layout, map, steps, limit, found));
        } else {
            TRY(skip_field(&record));
        }
    }
    return PARSED;
}

/* ---- Decoding them. */

static int grow(Buffer *buffer, size_t more, size_t entry) {
    if (more > SIZE_MAX / 32 || buffer->used > SIZE_MAX / 32) return OUT_OF_MEMORY;
    size_t capacity = 2 * buffer->used + more + 16;
    uint8_t *data = realloc(buffer->data, capacity * entry);
    if (!data) return OUT_OF_MEMORY;
    buffer->data = data;
    buffer->capacity = capacity;
    return PARSED;
}

static inline int reserve(Buffer *buffer, size_t more, size_t entry, int fixed) {
    return more <= buffer->capacity - buffer->used ? PARSED : fixed ? DECLINED : grow(buffer, more, entry);
}

static inline int append(Buffer *buffer, uint64_t value, int fixed) {
    TRY(reserve(buffer, 1, 8, fixed));
    memcpy(buffer->data + 8 * buffer->used++, &value, 8);
    return PARSED;
}

static inline int append_numbers(Buffer *values, Span packed, const uint8_t *limit, int fixed) {
    if (!fixed) TRY(reserve(values, (size_t)(packed.end - packed.start), 8, 0));
    uint8_t *data = values->data;
    size_t used = values->used, capacity = values->capacity;
    while (packed.end - packed.start >= SHORTEST_BLOCK && limit - packed.start >= BLOCK_REACH) {
        size_t size = packed.end - packed.start < BLOCK_BYTES ? (size_t)(packed.end - packed.start) : BLOCK_BYTES;
        if (size > capacity - used) break;
        if (!(size = read_varint_block(packed.start, size, data + 8 * used, &used))) return DECLINED;
        packed.start += size;
    }
    for (uint64_t value; packed.start < packed.end; memcpy(data + 8 * used++, &value, 8)) {
        if (used == capacity || read_number(&packed, limit, &value)) return DECLINED;
    }
    values->used = used;
    return PARSED;
}

/* Appends the values of a Feature that is not empty. */
static inline int append_feature(Column *column, int kind, int fixed, Span feature, Span buffer) {
    Span list, item;
    if (read_field(&feature, kind, &list) || feature.start < feature.end) return DECLINED;
    while (list.start < list.end) {
        if (kind == INT64 && *list.start == TAG(1, VARINT)) {
            uint64_t value;
            list.start++;
            TRY(read_varint(&list, &value));
            TRY(append(&column->values, value, fixed));
            continue;
        }
        if (kind == FLOAT && *list.start == TAG(1, FIXED32)) {
            list.start++;
            TRY(take(&list, 4, &item));
        } else {
            TRY(read_field(&list, 1, &item));
        }
        size_t size = (size_t)(item.end - item.start);
        if (kind == INT64) {
            TRY(append_numbers(&column->values, item, buffer.end, fixed));
        } else if (kind == BYTES) {
            TRY(append(&column->values, (uint64_t)(item.start - buffer.start), fixed));
            TRY(append(&column->lengths, size, fixed));
        } else if (size) {
            if (size % 4) return DECLINED;
            TRY(reserve(&column->values, size / 4, 4, fixed));
            memcpy(column->values.data + 4 * column->values.used, item.start, size);
            column->values.used += size / 4;
        }
    }
    return PARSED;
}

/* Reads the commonest feature, one number in the usual encoding, in a few instructions. False for any other. */
static inline int read_one_number(Span feature, int kind, const uint8_t *limit, uint8_t *out) {
    size_t size = (size_t)(feature.end - feature.start);
    if (kind == FLOAT ? size != 8 : size < 5 || size > 14) return 0;
    uint32_t lengths = (uint32_t)((size - 2) << 8 | (size - 4) << 24);
    if (load32(feature.start) != (TAG(kind, DELIMITED) | TAG(1, DELIMITED) << 16 | lengths)) return 0;
    feature.start += 4;
    if (kind == FLOAT) {
        memcpy(out, feature.start, 4);
        return 1;
    }
    uint64_t value;
    if (read_number(&feature, limit, &value) || feature.start < feature.end) return 0;
    memcpy(out, &value, 8);
    return 1;
}

/* Appends such features until it meets another, and returns how many. */
static inline size_t append_single_numbers(Buffer *values, int kind, const Span *found, size_t rows,
                                           const uint8_t *limit) {
    uint8_t *out = values->data + entry_bytes(kind) * values->used;
    size_t row = 0;
    while (row < rows && read_one_number(found[row], kind, limit, out + entry_bytes(kind) * row)) row++;
    values->used += row;
    return row;
}

static void append_zeros(Buffer *buffer, size_t count, size_t entry) {
    if (count) memset(buffer->data + entry * buffer->used, 0, entry * count);
    buffer->used += count;
}

static int decode_fixed(const Field *field, Column *column, const Span *found, size_t rows, Span buffer,
                        uint8_t *absent, int is_context) {
    const size_t size = (size_t)field->size;
    const int kind = field->kind;
    for (size_t row = 0; row < rows; row++) {
        if (size == 1 && kind != BYTES) { /* Two calls, so that each is compiled for its kind. */
            row += kind == FLOAT ? append_single_numbers(&column->values, FLOAT, found + row, rows - row, buffer.end)
                                 : append_single_numbers(&column->values, INT64, found + row, rows - row, buffer.end);
            if (row == rows) break;
        }
        size_t expected = column->values.used + size;
        if (found[row].start == found[row].end) {
            if (is_context && found[row].start) return DECLINED;
            absent[row] = 1;
            append_zeros(&column->values, size, entry_bytes(kind));
            if (kind == BYTES) append_zeros(&column->lengths, size, 8);
        } else if (append_feature(column, kind, 1, found[row], buffer) || column->values.used != expected) {
            return DECLINED;
        }
    }
    return PARSED;
}

static int append_list(Column *column, int kind, Span feature, Span buffer) {
    if (feature.start != feature.end) TRY(append_feature(column, kind, 0, feature, buffer));
    return append(&column->splits, column->values.used, 0);
}

static int decode_lists(const Field *field, Column *column, const Span *found, size_t rows, Span buffer,
                        uint8_t *absent) {
    for (size_t row = 0; row < rows; row++) {
        Span content = found[row], step;
        if (field->size == VARYING) {
            TRY(append_list(column, field->kind, content, buffer));
            continue;
        }
        absent[row] = !content.start;
        while (content.start != content.end) {
            TRY(read_field(&content, 1, &step));
            TRY(append_list(column, field->kind, step, buffer));
        }
        TRY(append(&column->steps, column->splits.used - 1, 0));
    }
    return PARSED;
}

static int parse_tiles(const Layout *layout, Span buffer, const int64_t *starts, const int64_t *lengths, size_t count,
                       Column *columns, uint8_t *absent, Span *found) {
    for (size_t i = 0; i < layout->field_count; i++) {
        if (layout->fields[i].size < 0) TRY(append(&columns[i].splits, 0, 0));
        if (layout->fields[i].size == STEPS) TRY(append(&columns[i].steps, 0, 0));
    }
    const uint64_t size = (uint64_t)(buffer.end - buffer.start);
    for (size_t first = 0; first < count; first += TILE) {
        size_t rows = count - first < TILE ? count - first : TILE;
        memset(found, 0, layout->field_count * TILE * sizeof(Span));
        for (size_t row = 0; row < rows; row++) {
            uint64_t start = (uint64_t)starts[first + row], length = (uint64_t)lengths[first + row];
            if (start > size || length > size - start) return DECLINED;
            size_t next = first + row + RECORDS_AHEAD;
            if (next < count && (uint64_t)starts[next] < size && (uint64_t)lengths[next] <= size - (uint64_t)starts[next])
                prefetch(buffer.start + starts[next], (uint64_t)lengths[next]);
            Span record = {buffer.start + start, buffer.start + start + length};
            TRY(locate_fields(layout, record, buffer.end, found + row));
        }
        for (size_t i = 0; i < layout->field_count; i++) {
            const Field *field = &layout->fields[i];
            const Span *own = found + i * TILE;
            uint8_t *marks = absent + i * count + first;
            TRY(field->size < 0 ? decode_lists(field, &columns[i], own, rows, buffer, marks)
                                : decode_fixed(field, &columns[i], own, rows, buffer, marks, layout->sequences));
        }
    }
    return PARSED;
}

/* Fills a column for each field, and `absent`, a zeroed matrix of fields by records. The caller gives each fixed
   field buffers of exactly its size, and zeroed ones to the others; free_columns() releases what those gain. */
static int parse_examples(const Layout *layout, Span buffer, const int64_t *starts, const int64_t *lengths,
                          size_t count, Column *columns, uint8_t *absent) {
    Span *found = malloc((layout->field_count + 1) * TILE * sizeof(Span));
    int status = found ? parse_tiles(layout, buffer, starts, lengths, count, columns, absent, found) : OUT_OF_MEMORY;
    free(found);
    return status;
}

static void free_columns(const Layout *layout, Column *columns) {
    for (size_t i = 0; columns && i < layout->field_count; i++) {
        if (layout->fields[i].size >= 0) continue;
        free(columns[i].values.data);
        free(columns[i].lengths.data);
        free(columns[i].splits.data);
        free(columns[i].steps.data);
    }
    free(columns);
}

#endif
