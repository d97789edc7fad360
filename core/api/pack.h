/* A call and everything it points to, as 64-bit words that mean the same in any process.
 *
 * One word for each argument comes first. For a pointer it is 0 (NULL), 1 (not captured), or 2 + the length of the
 * target in bytes. The targets follow in order, each padded to whole words. Traces store this form, so a released
 * variant's arguments can never change. */
#pragma once

#include "core/api/call.h"
#include "core/common/branches.h"

/* A list that does not fit is not captured; a longer text is cut. */
enum { PACK_MAX_WORDS = 2048, PACK_MAX_TEXT = 4096 };

typedef enum {
    PACK_ALL,    /* The driver accepted the call, so its pointers are good and its outputs are set. */
    PACK_INPUTS, /* Nothing vouches for the pointers: inputs are read by a system call, which cannot fault. */
    PACK_VALUES  /* No pointer is followed. */
} PackDepth;

/* No call of the variant packs into more words. */
size_t pack_most_words(const ApiVariant *variant);

/* The second half of call_pack, which a launch does not need. */
size_t call_pack_targets(const Call *call, PackDepth depth, uint64_t *words);

/* Returns the number of words written. */
static inline size_t call_pack(const Call *call, PackDepth depth, uint64_t *words) {
    const ApiVariant *variant = call->variant;
    call_copy_args(words, call);
    for (unsigned left = variant->opaque_args; left; left &= left - 1)
        words[__builtin_ctz(left)] = call->args[__builtin_ctz(left)] != 0;
    return RARELY(variant->indirect_args) ? call_pack_targets(call, depth, words) : variant->arg_count;
}

/* The call's pointers point into `words`. False if they are not a well-formed call of this variant. */
bool call_unpack(const ApiVariant *variant, uint64_t *words, size_t word_count, Call *call);
