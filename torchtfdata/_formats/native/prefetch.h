/* Shuffled records lie anywhere in memory, where the processor cannot foresee them. */
#ifndef TORCHTFDATA_PREFETCH_H
#define TORCHTFDATA_PREFETCH_H

#include <stddef.h>
#include <stdint.h>

enum { RECORDS_AHEAD = 3, PREFETCH_BYTES = 1024, CACHE_LINE = 64 };

/* Starts to load the first bytes of a record. */
static inline void prefetch(const uint8_t *record, uint64_t size) {
#ifdef __GNUC__
    for (size_t at = 0; at < size && at < PREFETCH_BYTES; at += CACHE_LINE) __builtin_prefetch(record + at);
#endif
}

#endif
