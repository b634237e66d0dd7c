/* TFRecord frames: the twins of the loops in framing.py. Nothing here touches Python. */
#ifndef TORCHTFDATA_FRAMES_H
#define TORCHTFDATA_FRAMES_H

#include <errno.h>
#include <stdlib.h>
#ifdef _WIN32
#include <io.h>
#include <stdio.h>
#else
#include <unistd.h>
#endif

#include "crc32c.h"
#include "prefetch.h"

enum {
    HEADER_BYTES = 12,
    FRAME_BYTES = 16,
    MAX_RECORD_BYTES = 0x7FFFFFFF,
    MAX_GAP_BYTES = 8192, /* Copying this much costs about as much as another system call. */
    SCRATCH_BYTES = 1 << 17
};

static inline uint32_t checksum(const uint8_t *data, size_t size) {
    uint32_t crc = ~crc_update(~0u, data, size);
    return (crc >> 15 | crc << 17) + 0xA282EAD8u;
}

/* The size of the frame by its header, or 0 if the header is cut short, damaged or over the limit. */
static inline uint64_t frame_size(const uint8_t *frame, uint64_t available) {
    if (available < HEADER_BYTES || checksum(frame, 8) != load32(frame + 8)) return 0;
    return load64(frame) > MAX_RECORD_BYTES ? 0 : load64(frame) + FRAME_BYTES;
}

/* The same, but 0 also if the data is incomplete or damaged. */
static inline size_t intact_size(const uint8_t *frame, size_t available) {
    uint64_t size = frame_size(frame, available);
    if (!size || size > available) return 0;
    return checksum(frame + HEADER_BYTES, (size_t)size - FRAME_BYTES) == load32(frame + size - 4) ? (size_t)size : 0;
}

/* How many bytes at the start of `data` are intact frames. */
static inline size_t intact_prefix(const uint8_t *data, size_t size, size_t *records) {
    size_t used = 0, frame;
    for (*records = 0; (frame = intact_size(data + used, size - used)); ++*records) used += frame;
    return used;
}

/* Stores the file offset at which each frame ends. `ends` has room for size / FRAME_BYTES + 1. */
static inline size_t walk_headers(const uint8_t *data, size_t size, uint64_t base, uint64_t file_size, int64_t *ends) {
    size_t count = 0;
    for (uint64_t position = 0; position < size;) {
        uint64_t frame = frame_size(data + position, size - position);
        position += frame;
        if (!frame || base + position > file_size) break;
        ends[count++] = (int64_t)(base + position);
    }
    return count;
}

/* The number of bytes read, which is short only at the end of the file; -1 sets errno. */
static inline int64_t read_at(int descriptor, uint8_t *out, int64_t size, int64_t offset) {
    int64_t done = 0;
    while (done < size) {
        unsigned wanted = size - done > 1 << 30 ? 1 << 30 : (unsigned)(size - done);
#ifdef _WIN32
        int64_t got = _lseeki64(descriptor, offset + done, SEEK_SET) < 0 ? -1 : _read(descriptor, out + done, wanted);
#else
        int64_t got = pread(descriptor, out + done, wanted, (off_t)(offset + done));
#endif
        if (got < 0 && errno != EINTR) return -1;
        if (!got) break;
        if (got > 0) done += got;
    }
    return done;
}

/* A part of the file that is in memory already. */
typedef struct {
    int64_t start, end;
    const uint8_t *data;
} Block;

/* Reads frames into `out`, end to end, and marks the bad ones. Neighbours share a read. `blocks` are in order,
   and end with one that starts and ends at INT64_MAX. Returns errno, or 0. */
static inline int read_frames(int descriptor, const int64_t *starts, const int64_t *sizes, size_t count, const Block *blocks,
                              uint8_t *out, uint8_t *bad) {
    uint8_t *scratch = NULL;
    int failure = 0;
    for (size_t first = 0, last; first < count; first = last) {
        int64_t start = starts[first], end = start + sizes[first], gaps = 0;
        while (blocks->end < end) blocks++;
        last = first + 1;
        if (blocks->start <= start) {
            size_t next = first + RECORDS_AHEAD;
            if (next < count && starts[next] >= start && starts[next] + sizes[next] <= blocks->end)
                prefetch(blocks->data + (starts[next] - blocks->start), (uint64_t)sizes[next]);
            memcpy(out, blocks->data + (start - blocks->start), (size_t)sizes[first]);
            bad[first] = intact_size(out, (size_t)sizes[first]) != (size_t)sizes[first];
            out += sizes[first];
            continue;
        }
        for (; last < count && starts[last] < blocks->start; last++) {
            int64_t gap = starts[last] - end;
            /* The limit also keeps the bytes in the processor's cache until they are checked. */
            if (gap < 0 || gap > MAX_GAP_BYTES || starts[last] + sizes[last] - start > SCRATCH_BYTES) break;
            gaps += gap;
            end = starts[last] + sizes[last];
        }
        if (gaps && !scratch && !(scratch = malloc(SCRATCH_BYTES))) return ENOMEM;
        int64_t got = read_at(descriptor, gaps ? scratch : out, end - start, start);
        if (got < 0) {
            failure = errno;
            break;
        }
        for (size_t i = first; i < last; out += sizes[i++]) {
            size_t size = (size_t)sizes[i];
            int complete = starts[i] - start + sizes[i] <= got;
            if (complete && gaps) memcpy(out, scratch + (starts[i] - start), size);
            bad[i] = !complete || intact_size(out, size) != size;
        }
    }
    free(scratch);
    return failure;
}

#endif
