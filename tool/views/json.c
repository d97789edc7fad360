#include "tool/views/json.h"

#include "core/common/heap.h"
#include "core/common/text.h"

#include <inttypes.h>
#include <math.h>

json_t *json_text(const char *text) {
    json_t *string = json_string(text);
    if (string)
        return string;
    OWNED char *escaped = text_escaped(text);
    return json_string(escaped);
}

json_t *json_optional_text(const char *text) {
    return text && *text ? json_text(text) : json_null();
}

json_t *json_amount(uint64_t amount) {
    return json_integer(amount > INT64_MAX ? INT64_MAX : (json_int_t)amount);
}

static json_t *json_hex(const char *at, size_t length) {
    OWNED char *digits = heap_zeroed(2 * length + 1);
    for (size_t i = 0; i < length; i++)
        sprintf(digits + 2 * i, "%02x", (unsigned char)at[i]);
    return json_string(digits);
}

static json_t *json_field(const ApiField *field, const char *at) {
    uint64_t value = field_load(field, at);
    json_t *object;
    float real;
    switch (field->role) {
    case API_STRUCT:
        object = json_object();
        for (const ApiField *member = field->members; member < field->members + field->member_count; member++)
            if (member_in_use(field, member, at))
                json_object_set_new(object, member->name, json_field(member, at + member->offset));
        return object;
    case API_TEXT:
        return json_text(at);
    case API_RAW:
    case API_TOKEN:
        return json_hex(at, field->width);
    case API_FLOAT:
        memcpy(&real, at, sizeof real);
        return isfinite(real) ? json_real(real) : json_null();
    case API_OPAQUE:
    case API_CALLBACK:
    case API_OUTPUTS:
        return json_boolean(value);
    case API_ADDRESS:
    case API_POINTER:
    case API_HINT:
    case API_OBJECT:
        return json_sprintf("0x%" PRIx64, value);
    case API_INT:
    case API_DEVICE:
        return json_integer((json_int_t)value);
    default:
        return value > INT64_MAX ? json_real((double)value) : json_integer((json_int_t)value);
    }
}

static json_t *json_argument(const Call *call, unsigned arg) {
    const ApiField *type = call_arg_type(call, arg);
    const char *at = call_arg_storage(call, arg);
    if (!type || !at)
        return json_null();
    if (!call->variant->args[arg].is_list)
        return json_field(type, at);
    json_t *list = json_array();
    for (uint64_t i = 0; i < call_arg_length(call, arg); i++)
        json_array_append_new(list, json_field(type, at + i * type->width));
    return list;
}

json_t *json_arguments(const Call *call) {
    json_t *object = json_object();
    for (unsigned arg = 0; arg < call->variant->arg_count; arg++)
        json_object_set_new(object, call->variant->args[arg].name, json_argument(call, arg));
    return object;
}

json_t *json_with_own_frame(json_t *object, const Frame *own) {
    json_object_update_new(object, json_pack("{so so so}", "own_function", json_optional_text(own->function),
                                             "own_file", json_optional_text(own->file), "own_line",
                                             own->line ? json_integer(own->line) : json_null()));
    return object;
}

void json_print(FILE *out, json_t *value) {
    json_dumpf(value, out, JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
    json_decref(value);
}

void json_print_element(FILE *out, const char **separator, json_t *element) {
    fputs(*separator, out);
    json_print(out, element);
    *separator = ",\n";
}
