#include "core/api/garbage.h"

#include "core/common/heap.h"

#include <stdlib.h>
#include <string.h>

enum { GARBAGE_BYTE = 0xaa, LARGEST_SMALL_FIELD = 7, LARGEST_CONSTANT = UINT16_MAX, ADDRESS_BITS = 48 };

static bool is_garbage(const ApiField *field, const void *at) {
    uint64_t value = field_load(field, at);
    if (field->role == API_OPAQUE)
        return value;
    if (field->width < sizeof(uint32_t))
        return value > LARGEST_SMALL_FIELD;
    if (field->role == API_ENUM || field->role == API_FLAGS || field->role == API_INT)
        return llabs(field->width == sizeof(uint32_t) ? (int32_t)value : (int64_t)value / 2) > LARGEST_CONSTANT;
    return (field->role == API_BYTES || field->role == API_UINT || field->role == API_OPAQUE_COUNT) &&
           value >> ADDRESS_BITS && value != UINT64_MAX;
}

/* A reserved byte that is 1 may have a meaning in a newer CUDA. */
static void copy_field(const ApiField *field, const unsigned char *from, unsigned char *to, bool has_succeeded) {
    if (field->role == API_STRUCT) {
        for (const ApiField *member = field->members; member < field->members + field->member_count; member++)
            if ((has_succeeded || member->passing != API_OUT) && member_in_use(field, member, (const char *)from))
                copy_field(member, from + member->offset, to + member->offset, has_succeeded);
    } else if (field->role == API_RAW) {
        for (size_t i = 0; i < field->width; i++)
            to[i] = from[i] > 1 ? GARBAGE_BYTE : from[i];
    } else if (field->width <= sizeof(uint64_t) && is_garbage(field, from)) {
        memset(to, GARBAGE_BYTE, field->width);
    } else {
        memcpy(to, from, field->width);
    }
}

void call_blank_garbage(const Call *call, bool has_succeeded) {
    for (unsigned arg = 0; arg < call->variant->arg_count; arg++) {
        const ApiField *type = call_arg_type(call, arg);
        unsigned char *at = type && type->role == API_STRUCT ? (unsigned char *)call_arg_storage(call, arg) : NULL;
        for (uint64_t i = 0; at && i < call_arg_length(call, arg); i++, at += type->width) {
            OWNED unsigned char *kept = heap_zeroed(type->width);
            copy_field(type, at, kept, has_succeeded);
            memcpy(at, kept, type->width);
        }
    }
}
