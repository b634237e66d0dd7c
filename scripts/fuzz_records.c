/* A libFuzzer target for the C code that reads untrusted bytes. scripts/fuzz.sh builds and runs it. */
#include <assert.h>
#include <stdio.h>

#include "example.h"
#include "frames.h"

enum { MAX_RECORDS = 40 };

#define FIELD(key, kind, size) {(const uint8_t *)key, sizeof key - 1, 0, kind, size}
static Field fields[] = {
    FIELD("a", INT64, 1),       FIELD("b", FLOAT, 1),       FIELD("c", BYTES, 1),       FIELD("d", INT64, 3),
    FIELD("e", FLOAT, 2),       FIELD("f", BYTES, 2),       FIELD("g", INT64, 0),       FIELD("", BYTES, VARYING),
    FIELD("i", INT64, VARYING), FIELD("j", FLOAT, VARYING), FIELD("a/long/key", BYTES, VARYING),
    FIELD("a", INT64, STEPS),   FIELD("b", FLOAT, STEPS),   FIELD("c", BYTES, STEPS),
};
static Layout layouts[] = {{fields, 11, 0, NULL, 0}, {fields, 14, 1, NULL, 0}};
static int scratch_file;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    crc32c_init();
    scratch_file = fileno(tmpfile());
    return build_table(&layouts[0]) || build_table(&layouts[1]);
}

/* Of exactly this size, so that the sanitizer sees any step beyond it. */
static Buffer exact_buffer(size_t entries, size_t entry) { return (Buffer){malloc(entries * entry), 0, entries}; }

static void check_column(const Field *field, const Column *column, size_t count, size_t size) {
    const int64_t *starts = (const int64_t *)column->values.data, *lengths = (const int64_t *)column->lengths.data;
    for (size_t i = 0; field->kind == BYTES && i < column->values.used; i++) {
        assert(starts[i] >= 0 && lengths[i] >= 0 && (size_t)(starts[i] + lengths[i]) <= size);
    }
    if (field->size >= 0) {
        assert(column->values.used == column->values.capacity);
    } else {
        assert((field->size == STEPS ? column->steps : column->splits).used == count + 1);
        assert(((const uint64_t *)column->splits.data)[column->splits.used - 1] == column->values.used);
    }
}

/* Parses a batch of copies of the input, some of them empty. */
static void fuzz_examples(const Layout *layout, const uint8_t *data, size_t size, size_t count) {
    int64_t starts[MAX_RECORDS] = {0}, lengths[MAX_RECORDS];
    for (size_t i = 0; i < count; i++) lengths[i] = i % 3 == 1 ? 0 : (int64_t)size;
    Column *columns = calloc(layout->field_count, sizeof(Column));
    uint8_t *absent = calloc(layout->field_count, count);
    for (size_t i = 0; i < layout->field_count; i++) {
        if (fields[i].size < 0) continue;
        columns[i].values = exact_buffer(fields[i].size * count, entry_bytes(fields[i].kind));
        if (fields[i].kind == BYTES) columns[i].lengths = exact_buffer(fields[i].size * count, 8);
    }
    int status = parse_examples(layout, (Span){data, data + size}, starts, lengths, count, columns, absent);
    for (size_t i = 0; i < layout->field_count; i++) {
        if (status == PARSED) check_column(&fields[i], &columns[i], count, size);
        if (fields[i].size < 0) continue;
        free(columns[i].values.data);
        free(columns[i].lengths.data);
    }
    free_columns(layout, columns);
    free(absent);
}

/* Gives each frame its checksums, which a fuzzer cannot guess. */
static void seal(uint8_t *data, size_t size) {
    for (uint64_t length; size >= HEADER_BYTES; data += length + FRAME_BYTES, size -= length + FRAME_BYTES) {
        uint32_t sum = checksum(data, 8);
        memcpy(data + 8, &sum, 4);
        if (size < FRAME_BYTES || (length = load64(data)) > size - FRAME_BYTES) return;
        sum = checksum(data + HEADER_BYTES, length);
        memcpy(data + HEADER_BYTES + length, &sum, 4);
    }
}

/* Splits the input as a file, then reads every `stride`th frame from a copy of the file that lacks its end. */
static void fuzz_frames(const uint8_t *data, size_t size, size_t stride, size_t cut) {
    assert(crc_update(1, data, size) == crc_portable(1, data, size));
    size_t room = size / FRAME_BYTES + 1, intact, count = 0, total = 0, kept = size > cut ? size - cut : 0;
    int64_t *ends = malloc(8 * room), *starts = malloc(8 * room), *sizes = malloc(8 * room);
    size_t used = intact_prefix(data, size, &intact), walked = walk_headers(data, size, 0, size + 100, ends);
    assert(intact <= walked && used == (intact ? (size_t)ends[intact - 1] : 0));
    for (size_t i = 0; i < walked; i += stride, total += sizes[count++]) {
        starts[count] = i ? ends[i - 1] : 0;
        sizes[count] = ends[i] - starts[count];
    }
    uint8_t *out = malloc(total), *bad = malloc(count);
    assert(!ftruncate(scratch_file, kept) && pwrite(scratch_file, data, kept, 0) == (ssize_t)kept);
    size_t from = kept / 3, held = cut % 2 ? kept / 2 : 0;
    uint8_t *block = memcpy(malloc(held), data + from, held);
    Block blocks[] = {{from, from + held, block}, {INT64_MAX, INT64_MAX, NULL}};
    assert(!read_frames(scratch_file, starts, sizes, count, blocks, out, bad));
    for (size_t i = 0; i < count && i * stride <= intact; i++) {
        assert(bad[i] == (i * stride == intact || (size_t)(starts[i] + sizes[i]) > kept));
    }
    free(ends), free(starts), free(sizes), free(out), free(bad), free(block);
}

/* The first byte chooses what is tested, and the second how. */
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    if (size < 2) return 0;
    uint8_t *data = memcpy(malloc(size - 2), input + 2, size - 2), target = input[0] % 4, option = input[1];
    if (target == 3) seal(data, size - 2);
    if (target < 2) {
        fuzz_examples(&layouts[target], data, size - 2, 1 + option % MAX_RECORDS);
    } else {
        fuzz_frames(data, size - 2, 1 + option % 4, option / 4);
    }
    free(data);
    return 0;
}
