#include "core/api/pack.h"

#include "core/common/careful.h"
#include "core/common/numbers.h"

/* The pack functions return the bytes that they wrote, or SIZE_MAX if the target was not captured. */

static size_t pack_text(const char *text, PackDepth depth, char *to) {
    size_t length = PACK_MAX_TEXT - 1;
    if (depth == PACK_ALL) {
        length = strnlen(text, length);
        memcpy(to, text, length);
    } else {
        length = copy_carefully(to, text, length);
        if (!length)
            return SIZE_MAX;
        length = strnlen(to, length);
    }
    memset(to + length, 0, pack_words_for(length + 1) * sizeof(uint64_t) - length);
    return length + 1;
}

static size_t pack_target(const Call *call, unsigned arg, PackDepth depth, uint64_t *to, size_t room) {
    const ApiField *type = call_arg_type(call, arg);
    const void *from = as_pointer(call->args[arg]);
    if (!type || depth == PACK_VALUES || (depth == PACK_INPUTS && call->variant->args[arg].passing == API_OUT))
        return SIZE_MAX;
    if (type->role == API_TEXT)
        return room < PACK_MAX_TEXT ? SIZE_MAX : pack_text(from, depth, (char *)to);
    uint64_t length = saturating_multiply(type->width, call_arg_length(call, arg));
    if (length > room)
        return SIZE_MAX;
    if (length % sizeof *to)
        to[length / sizeof *to] = 0;
    if (depth == PACK_INPUTS)
        return copy_carefully(to, from, length) == length ? length : SIZE_MAX;
    memcpy(to, from, length);
    return length;
}

size_t call_pack_targets(const Call *call, PackDepth depth, uint64_t *words) {
    const ApiVariant *variant = call->variant;
    size_t count = variant->arg_count;
    for (unsigned left = variant->indirect_args; left; left &= left - 1) {
        unsigned arg = (unsigned)__builtin_ctz(left);
        if (!call->args[arg]) {
            words[arg] = call->uncaptured >> arg & 1 ? PACKED_UNCAPTURED : PACKED_NULL;
        } else {
            size_t length = pack_target(call, arg, depth, words + count, (PACK_MAX_WORDS - count) * sizeof *words);
            words[arg] = length == SIZE_MAX ? PACKED_UNCAPTURED : length + PACKED_LENGTH_BIAS;
            count += length == SIZE_MAX ? 0 : pack_words_for(length);
        }
    }
    return count;
}

static bool target_fits(const Call *call, unsigned arg, const char *target, uint64_t length) {
    const ApiField *type = call_arg_type(call, arg);
    if (type && type->role == API_TEXT)
        return length && !target[length - 1];
    return type && length == saturating_multiply(type->width, call_arg_length(call, arg));
}

bool call_unpack(const ApiVariant *variant, uint64_t *words, size_t word_count, Call *call) {
    size_t used = variant->arg_count;
    if (word_count < used)
        return false;
    call->variant = variant;
    call->uncaptured = 0;
    for (unsigned arg = 0; arg < variant->arg_count; arg++) {
        unsigned width = variant->indirect_args >> arg & 1 ? sizeof *words : variant->args[arg].width;
        if (width < sizeof *words && words[arg] >> 8 * width)
            return false;
        call->args[arg] = words[arg];
    }
    for (unsigned arg = 0; arg < variant->arg_count; arg++) {
        if (!(variant->indirect_args >> arg & 1))
            continue;
        if (words[arg] < PACKED_LENGTH_BIAS) {
            if (words[arg] == PACKED_NULL && variant->args[arg].passing == API_BY_COPY)
                return false;
            call->uncaptured |= (uint32_t)words[arg] << arg;
            call->args[arg] = 0;
            continue;
        }
        uint64_t length = words[arg] - PACKED_LENGTH_BIAS;
        if (length > (word_count - used) * sizeof *words || !target_fits(call, arg, (char *)(words + used), length))
            return false;
        call->args[arg] = (uintptr_t)(words + used);
        used += pack_words_for(length);
    }
    if (variant->forms)
        call_choose_form(call);
    return used == word_count;
}
