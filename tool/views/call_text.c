#include "tool/views/call_text.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"

#include <inttypes.h>

enum { LONGEST_LIST = 16 };

static void print_flags(FILE *out, const ApiConstant *constants, uint64_t value) {
    const char *separator = "";
    for (; constants && constants->name; constants++) {
        uint64_t bit = (uint64_t)constants->value;
        if (value & bit && !(bit & (bit - 1))) {
            fprintf(out, "%s%s", separator, constants->name);
            separator = "|";
            value &= ~bit;
        }
    }
    if (value || !*separator)
        fprintf(out, "%s%#" PRIx64, separator, value);
}

static void print_object(FILE *out, ApiKind kind, uint64_t value) {
    if (kind == KIND_DESCRIPTOR)
        fprintf(out, "%d", (int)value);
    else if (kind == KIND_STREAM && value == (uintptr_t)CU_STREAM_LEGACY)
        fputs("CU_STREAM_LEGACY", out);
    else if (kind == KIND_STREAM && value == (uintptr_t)CU_STREAM_PER_THREAD)
        fputs("CU_STREAM_PER_THREAD", out);
    else
        fprintf(out, "%#" PRIx64, value);
}

static void print_bytes(FILE *out, const char *at, size_t length) {
    enum { SHOWN = 16 };
    fputc('"', out);
    for (size_t i = 0; i < length && i < SHOWN; i++)
        fprintf(out, "\\x%02x", (unsigned char)at[i]);
    fputs(length > SHOWN ? "\"..." : "\"", out);
}

static bool is_zero(const char *at, size_t length) {
    return !at[0] && !memcmp(at, at + 1, length - 1);
}

static void print_field(FILE *out, const ApiField *field, const char *at);

static void print_struct(FILE *out, const ApiField *field, const char *at) {
    const char *separator = "";
    fputc('{', out);
    for (const ApiField *member = field->members; member < field->members + field->member_count; member++) {
        if (member_in_use(field, member, at) && !is_zero(at + member->offset, member->width)) {
            fprintf(out, "%s%s=", separator, member->name);
            print_field(out, member, at + member->offset);
            separator = ", ";
        }
    }
    fputc('}', out);
}

static void print_field(FILE *out, const ApiField *field, const char *at) {
    uint64_t value = field_load(field, at);
    const char *name = field->role == API_ENUM ? api_constant_name(field->constants, (int64_t)value) : NULL;
    float real;
    switch (field->role) {
    case API_STRUCT:
        print_struct(out, field, at);
        break;
    case API_TEXT:
        fputc('"', out);
        text_print(out, at);
        fputc('"', out);
        break;
    case API_RAW:
    case API_TOKEN:
        print_bytes(out, at, field->width);
        break;
    case API_FLOAT:
        memcpy(&real, at, sizeof real);
        fprintf(out, "%g", real);
        break;
    case API_BYTES:
        fputs(size_exact(value).text, out);
        break;
    case API_FLAGS:
        print_flags(out, field->constants, value);
        break;
    case API_OBJECT:
        print_object(out, field->kind, value);
        break;
    case API_OPAQUE:
    case API_CALLBACK:
    case API_OUTPUTS:
        if (value <= 1) { /* As an argument, only whether it was NULL is kept. */
            fputs(value ? "..." : "NULL", out);
            break;
        }
        __attribute__((fallthrough));
    case API_ADDRESS:
    case API_POINTER:
    case API_HINT:
        fprintf(out, "%#" PRIx64, value);
        break;
    default:
        if (name)
            fputs(name, out);
        else
            fprintf(out, field->role == API_INT || field->role == API_DEVICE ? "%" PRId64 : "%" PRIu64, value);
    }
}

static void print_argument(FILE *out, const Call *call, unsigned arg) {
    const ApiField *field = &call->variant->args[arg];
    const ApiField *type = call_arg_type(call, arg);
    const char *at = call_arg_storage(call, arg);
    if (!at || !type) {
        fputs(at || call->uncaptured >> arg & 1 ? "?" : "NULL", out);
        return;
    }
    bool is_bracketed = field->is_list || field->passing == API_OUT;
    uint64_t length = call_arg_length(call, arg);
    if (is_bracketed)
        fputs("[", out);
    for (uint64_t i = 0; i < length && i < LONGEST_LIST; i++) {
        if (i)
            fputs(", ", out);
        print_field(out, type, at + i * type->width);
    }
    if (length > LONGEST_LIST)
        fputs(", ...", out);
    if (is_bracketed)
        fputs("]", out);
}

void print_call(FILE *out, const Call *call) {
    const ApiVariant *variant = call->variant;
    fputs(variant->call->name, out);
    if (variant->per_thread)
        fputs(strrchr(variant->symbol, '_'), out);
    fputc('(', out);
    for (unsigned arg = 0; arg < variant->arg_count; arg++) {
        if (arg)
            fputs(", ", out);
        fputs(variant->args[arg].name, out);
        fputc('=', out);
        print_argument(out, call, arg);
    }
    fputc(')', out);
}

void print_result(FILE *out, int result) {
    const char *name = result ? error_constant(result) : NULL;
    fprintf(out, "%d%s%s", error_code(result), name ? " " : "", name ? name : "");
}

ErrorName failure_name(bool has_finished, int result) {
    return has_finished ? error_name(result) : (ErrorName){"never returned"};
}

void print_frames(FILE *out, const Stack *stack, FramesShown shown, const char *indent) {
    OWNED char *lines = stack_lines(stack, shown, true, indent);
    fputs(lines, out);
}

const char *place_preposition(const Place *place) {
    return place->leads_with_python ? "at" : "in";
}

NumberText process_name(int64_t pid, int64_t rank) {
    NumberText name;
    snprintf(name.text, sizeof name.text, "%s %" PRId64, rank < 0 ? "process" : "rank", rank < 0 ? pid : rank);
    return name;
}

static void print_injection(FILE *out, const TraceRemark *remark, const char *indent) {
    static const char *const verbs[INJECTION_COUNT] = {
        [INJECTION_FAILED] = "injected",         [INJECTION_DEFERRED] = "an error was deferred",
        [INJECTION_DELIVERED] = "injected",      [INJECTION_DELAYED] = "delayed",
        [INJECTION_ALTERED] = "outputs changed", [INJECTION_STALLED] = "its work was stalled"};
    fprintf(out, "%s%s%s", indent, verbs[remark->injection], *remark->rule ? " by " : "");
    text_print(out, remark->rule);
    if (remark->origin)
        fprintf(out, ", deferred from call %" PRIu64, remark->origin);
    fputc('\n', out);
}

void print_remark(FILE *out, const TraceCall *row, const char *indent) {
    const TraceRemark *remark = row->remark;
    if (remark->repeats)
        fprintf(out, "%s%" PRIu64 " times in %s\n", indent, remark->repeats,
                duration_rounded(remark->last_end_ns > row->start_ns ? remark->last_end_ns - row->start_ns : 0).text);
    if (remark->injection)
        print_injection(out, remark, indent);
    OWNED char *log = heap_copy(remark->log);
    for (char *rest = *log ? log : NULL; rest;) {
        OWNED char *line = text_escaped(strsep(&rest, "\n"));
        fprintf(out, "%sdriver: %s\n", indent, line);
    }
    if (remark->has_reading)
        fprintf(out, "%sdevice %d has %s of %s free\n", indent, remark->device, size_rounded(remark->free_bytes).text,
                size_rounded(remark->total_bytes).text);
}
