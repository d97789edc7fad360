/* A call and everything it points to, as 64-bit words that mean the same in any process.
 *
 * One word for each argument comes first. For a pointer it is 0 (NULL), 1 (not captured), or 2 + the length of the
 * target in bytes. The targets follow in order, each padded to whole words. Traces store this form, so a released
 * variant's arguments can never change. */
#pragma once

#include "core/api/call.h"

#include <string.h>

/* A list that does not fit is not captured; a longer text is cut. */
enum { PACK_MAX_WORDS = 2048, PACK_MAX_TEXT = 4096 };

enum { PACKED_NULL, PACKED_UNCAPTURED, PACKED_LENGTH_BIAS };

typedef enum {
    PACK_ALL,    /* The driver accepted the call, so its pointers are good and its outputs are set. */
    PACK_INPUTS, /* Nothing vouches for the pointers: inputs are read by a system call, which cannot fault. */
    PACK_VALUES  /* No pointer is followed. */
} PackDepth;

static inline size_t pack_words_for(uint64_t bytes) {
    return (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

/* Of what a pointer argument points to. */
static inline bool pack_has_fixed_size(const ApiField *field) {
    return !field->is_list && field->role != API_CHOICE && field->role != API_TEXT;
}

/* No call of the variant packs into more words. */
static inline size_t pack_most_words(const ApiVariant *variant) {
    size_t count = variant->arg_count;
    for (unsigned left = variant->indirect_args; left; left &= left - 1) {
        const ApiField *field = &variant->args[__builtin_ctz(left)];
        if (!pack_has_fixed_size(field))
            return PACK_MAX_WORDS;
        count += pack_words_for(field->width);
    }
    return count;
}

/* The two halves of call_pack. The first reads word by word: the arguments were stored that way a moment ago, and a
 * wider load would stall until they land. */
static inline void pack_values(const volatile uint64_t *args, unsigned count, unsigned opaque_args, uint64_t *words) {
#pragma GCC unroll API_MAX_ARGS
    for (unsigned arg = 0; arg < count; arg++) {
        uint64_t value = args[arg];
        words[arg] = opaque_args >> arg & 1 ? value != 0 : value;
    }
}
size_t call_pack_targets(const Call *call, PackDepth depth, uint64_t *words);

/* call_pack, for where the compiler knows the call's variant. */
static inline size_t call_pack_as(const ApiVariant *variant, const Call *call, PackDepth depth, uint64_t *words) {
    pack_values(call->args, variant->arg_count, variant->opaque_args, words);
    if (!variant->indirect_args)
        return variant->arg_count;
    unsigned arg = (unsigned)__builtin_ctz(variant->indirect_args);
    const ApiField *field = &variant->args[arg];
    if (depth != PACK_ALL || variant->indirect_args != 1U << arg || !pack_has_fixed_size(field) || !call->args[arg])
        return call_pack_targets(call, depth, words);
    /* Most calls that have a pointer have just one, to a number or a struct. */
    size_t count = variant->arg_count + pack_words_for(field->width);
    words[arg] = field->width + PACKED_LENGTH_BIAS;
    words[count - 1] = 0;
    memcpy(words + variant->arg_count, as_pointer(call->args[arg]), field->width);
    return count;
}

/* Returns the number of words written. */
static inline size_t call_pack(const Call *call, PackDepth depth, uint64_t *words) {
    return call_pack_as(call->variant, call, depth, words);
}

/* The call's pointers point into `words`. False if they are not a well-formed call of this variant. */
bool call_unpack(const ApiVariant *variant, uint64_t *words, size_t word_count, Call *call);
