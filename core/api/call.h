/* One call with its arguments: the same form inside the program, out of a trace, and on its way to a driver. */
#pragma once

#include "core/api/api.h"

#include <string.h>

typedef struct {
    const ApiVariant *variant;
    uint32_t uncaptured; /* A bit for each pointer that was not NULL, but whose target is unknown. It reads as NULL. */
    uint64_t args[API_MAX_ARGS];
} Call;

static inline void *as_pointer(uint64_t value) {
    return (void *)(uintptr_t)value;
}

static inline CUresult call_invoke(const Call *call, void *function) {
    return call->variant->invoke(function, call->args);
}

/* Word by word: the arguments were stored that way a moment ago, and a wider load would stall until they land. */
static inline void call_copy_args(uint64_t *to, const Call *call) {
    const volatile uint64_t *from = call->args;
    for (unsigned arg = 0, count = call->variant->arg_count; arg < count; arg++)
        to[arg] = from[arg];
}

/* The number stored at `at`, sign-extended if the field is signed. */
uint64_t field_load(const ApiField *field, const void *at);
void field_store(const ApiField *field, void *at, uint64_t value);

/* Whether the driver looks at this member of the struct stored at `at`. */
bool member_in_use(const ApiField *parent, const ApiField *member, const void *at);

const ApiField *call_chosen_type(const Call *call, const ApiField *choice);

/* The type of an argument in this call, with a choice resolved. NULL if none of its alternatives applies. */
static inline const ApiField *call_arg_type(const Call *call, unsigned arg) {
    const ApiField *field = &call->variant->args[arg];
    return field->role == API_CHOICE ? call_chosen_type(call, field) : field;
}

/* How many elements a pointer argument points to. */
static inline uint64_t call_arg_length(const Call *call, unsigned arg) {
    const ApiField *field = &call->variant->args[arg];
    return field->is_list ? call->args[field->governor] : 1;
}

/* Where an argument's value is stored: in the call, or behind its pointer. May be NULL. */
static inline void *call_arg_storage(const Call *call, unsigned arg) {
    return call->variant->indirect_args >> arg & 1 ? as_pointer(call->args[arg]) : (void *)&call->args[arg];
}

/* The number in an argument or behind it; 0 for argument -1 and behind a NULL pointer. */
uint64_t call_arg_value(const Call *call, int arg);

/* For each argument, and each member of one, this has a name such as FIELD_size or FIELD_prop_location_id, and a
 * function such as arg_size or arg_prop_location_id. That gives the number in it or behind it; or 0 if the call has
 * none. call_value does the same for a name. */
#include "api_fields.h"

enum { API_MOST_ARG_NAMES = 160 };

typedef struct {
    const char *path;
    uint8_t arg_name; /* A column of api_arg_places. */
    bool is_member;
} ApiFieldPath;

extern const ApiFieldPath api_field_paths[FIELD_COUNT];
extern const uint8_t api_arg_places[API_VARIANT_COUNT][API_MOST_ARG_NAMES]; /* From 1; or 0. */

/* The argument that is or has the field, or -1. */
static inline int call_find_arg(const Call *call, ApiFieldId field) {
    return api_arg_places[call->variant->index][api_field_paths[field].arg_name] - 1;
}

/* An argument that is a pointer, and not what it points to. NULL if the call has none. */
static inline void *call_pointer(const Call *call, ApiFieldId field) {
    int arg = call_find_arg(call, field);
    return arg < 0 ? NULL : as_pointer(call->args[arg]);
}

/* The same two for a name that is only known at run time, such as "prop.location.id". */
int call_find_named_arg(const Call *call, const char *name);
uint64_t call_named_value(const Call *call, const char *path);

/* Visits each number, address and handle in an argument, through lists and structs. Stops when `visit` returns false.
 */
typedef bool FieldVisitor(const ApiField *field, void *at, void *context);
bool call_visit(const Call *call, unsigned arg, FieldVisitor *visit, void *context);

/* How many bytes the call asks for or moves; false if that means nothing for it. An estimate for arrays. */
bool call_bytes(const Call *call, uint64_t *bytes);

/* The stream that the call works on or waits for, with 0 spelled out as CU_STREAM_LEGACY or CU_STREAM_PER_THREAD.
 * NULL if it has none. */
CUstream call_stream(const Call *call);

/* The context that the call synchronizes, records or holds back, if it names one; or 0 for the current one. */
uint64_t call_named_context(const Call *call);

/* Leaves the outputs as a failing driver does. */
void call_clear_outputs(const Call *call);
