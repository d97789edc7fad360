/* Packed calls are stored as LEB128, seven bits to a byte: most of their words are small. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { VARINT_MAX_BYTES = 10 };

static inline size_t varints_encode(const uint64_t *words, size_t count, unsigned char *bytes) {
    unsigned char *end = bytes;
    for (size_t i = 0; i < count; i++) {
        uint64_t word = words[i];
        for (; word >= 0x80; word >>= 7)
            *end++ = (unsigned char)(word | 0x80);
        *end++ = (unsigned char)word;
    }
    return (size_t)(end - bytes);
}

/* Returns the number of words, or SIZE_MAX if the bytes are malformed or hold more than `room`. */
static inline size_t varints_decode(const unsigned char *bytes, size_t length, uint64_t *words, size_t room) {
    size_t count = 0;
    uint64_t word = 0;
    unsigned shift = 0;
    for (size_t i = 0; i < length; i++) {
        if (shift >= 64 || count == room)
            return SIZE_MAX;
        word |= (uint64_t)(bytes[i] & 0x7f) << shift;
        shift += 7;
        if (bytes[i] < 0x80) {
            words[count++] = word;
            word = shift = 0;
        }
    }
    return shift ? SIZE_MAX : count;
}
