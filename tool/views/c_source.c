#include "tool/views/c_source.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "replayer/stand_in_kernel.h"

#include <inttypes.h>

void section_close(TextBuffer *section, FILE *out) {
    OWNED char *text = text_buffer_end(section);
    if (out && *text)
        fprintf(out, "%s\n", text);
}

static bool is_first_mention(CSource *source, const char *name) {
    bool is_first = !index_get(&source->declared, hash_text(1, name));
    index_put(&source->declared, hash_text(1, name), true);
    return is_first;
}

static const char *plain_type(const ApiField *field) {
    if (field->role == API_OPAQUE || field->role == API_TEXT || field->role == API_OUTPUTS)
        return "const void *";
    if (field->role == API_CALLBACK)
        return "Callback ";
    if (field->role == API_INT || field->role == API_DEVICE)
        return "int ";
    switch (field->width) {
    case sizeof(uint8_t):
        return "uint8_t ";
    case sizeof(uint16_t):
        return "uint16_t ";
    case sizeof(uint32_t):
        return "uint32_t ";
    default:
        return "uint64_t ";
    }
}

static void print_members(FILE *out, const ApiField *type, int indent) {
    for (const ApiField *member = type->members, *end = member + type->member_count; member < end; member++) {
        bool overlaps_next = member + 1 < end && member[1].offset == member->offset;
        bool overlaps_previous = member > type->members && member[-1].offset == member->offset;
        bool opens_union = overlaps_next && !overlaps_previous;
        bool closes_union = overlaps_previous && !overlaps_next;
        fprintf(out, "%*s%s", indent, "", opens_union ? "union { " : "");
        if (member->role == API_STRUCT && !member->type_name) {
            fputs("struct {\n", out);
            print_members(out, member, indent + 4);
            fprintf(out, "%*s} %s;", indent, "", member->name);
        } else if (member->role == API_RAW) {
            fprintf(out, "uint8_t %s[%d];", member->name, member->width);
        } else {
            fprintf(out, "%s%s%s;", member->type_name ? member->type_name : plain_type(member),
                    member->type_name ? " " : "", member->name);
        }
        fputs(closes_union ? " };\n" : "\n", out);
    }
}

static void declare_struct(CSource *source, const ApiField *type) {
    if (type->role != API_STRUCT || (type->type_name && !is_first_mention(source, type->type_name)))
        return;
    for (const ApiField *member = type->members; member < type->members + type->member_count; member++)
        declare_struct(source, member);
    if (!type->type_name)
        return;
    fputs("typedef struct {\n", source->types.out);
    print_members(source->types.out, type, 4);
    fprintf(source->types.out, "} %s;\n", type->type_name);
}

void c_declare_call(CSource *source, const ApiVariant *variant) {
    FILE *out = source->functions.out;
    if (!is_first_mention(source, variant->symbol))
        return;
    fprintf(out, "int %s(%s", variant->symbol, variant->arg_count ? "" : "void");
    for (const ApiField *field = variant->args; field && field < variant->args + variant->arg_count; field++) {
        if (field->passing == API_BY_COPY)
            declare_struct(source, field);
        fputs(field > variant->args ? ", " : "", out);
        if (field->passing == API_BY_COPY)
            fprintf(out, "%s %s", field->type_name, field->name);
        else if (field->passing == API_BY_VALUE || field->role == API_TEXT)
            fprintf(out, "%s%s", plain_type(field), field->name);
        else
            fprintf(out, "void *%s", field->name);
    }
    fputs(");\n", out);
}

/* Declares its variable first, if it has none yet. A Resource's `last_use` is the number in its name. */
static void c_print_variable(CSource *source, FILE *out, Resource *resource) {
    const char *kind = api_kind_name(resource->entry.kind);
    if (!resource->last_use)
        fprintf(source->variables.out, "static uint64_t %s_%" PRIu64 ";\n", kind,
                resource->last_use = ++source->variable_counts[resource->entry.kind]);
    fprintf(out, "%s_%" PRIu64, kind, resource->last_use);
}

static void print_size(FILE *out, uint64_t bytes) {
    if (bytes && bytes % MiB == 0)
        fprintf(out, "%" PRIu64 " * MiB", bytes / MiB);
    else
        fprintf(out, "%" PRIu64 "%s", bytes, bytes > INT64_MAX ? "u" : "");
}

/* What was released is passed all the same, as the program passed it. */
static void print_gap(CSource *source, FILE *out, const Step *step, const Gap *gap) {
    static const char *const words[] = {[FILL_NOTHING] = "0",
                                        [FILL_HOST] = "host",
                                        [FILL_UNMAPPED] = "host",
                                        [FILL_ZEROS] = "zeros",
                                        [FILL_OUTPUTS] = "outputs",
                                        [FILL_CALLBACK] = "do_nothing",
                                        [FILL_IMAGE] = "stand_in_ptx",
                                        [FILL_KERNEL_NAME] = ("\"" STAND_IN_NAME "\""),
                                        [FILL_KERNEL] = "stand_in_kernel()",
                                        [FILL_KERNEL_PARAMETERS] = "no_spinning"};
    uint64_t offset = gap->offset;
    if (gap->resource && (gap->resource->last_use || gap->filling == FILL_RESOURCE || gap->filling == FILL_HINT)) {
        c_print_variable(source, out, gap->resource);
        offset = gap->filling == FILL_HOST ? (offset - gap->resource->entry.start) % (2 * MiB) : offset;
    } else if (gap->filling == FILL_NEW_HOST) {
        fputs("host_memory(", out);
        print_size(out, saturating_add(arg_size(&step->call), 4 * KiB));
        fputc(')', out);
    } else if (gap->filling == FILL_PARTITION) {
        fprintf(out, "whole_device(%d)", arg_device(&step->call));
    } else {
        fputs(words[gap->filling], out);
    }
    if (!gap->resource || !gap->resource->last_use)
        source->fillings |= 1U << gap->filling;
    if (offset) {
        fputs(" + ", out);
        print_size(out, offset);
    }
}

static void print_constant(CSource *source, FILE *out, const ApiConstant *constant) {
    if (is_first_mention(source, constant->name))
        fprintf(source->constants.out, "#define %s %" PRId64 "\n", constant->name, constant->value);
    fputs(constant->name, out);
}

static void print_named_number(CSource *source, FILE *out, const ApiField *field, uint64_t value) {
    const char *separator = "";
    for (const ApiConstant *constant = field->constants; constant && constant->name && (value || !*separator);
         constant++) {
        uint64_t bits = (uint64_t)constant->value;
        if (field->role == API_ENUM ? bits == value : value & bits && !(bits & (bits - 1))) {
            fputs(separator, out);
            print_constant(source, out, constant);
            separator = " | ";
            value &= ~bits;
        }
    }
    if (value || !*separator)
        fprintf(out, "%s%#" PRIx64, separator, value);
}

static const Gap *gap_at(const Step *step, const void *at) {
    for (size_t i = 0; i < step->gap_count; i++)
        if (step->gaps[i].at == at)
            return &step->gaps[i];
    return NULL;
}

static bool is_blank(const Step *step, const char *at, size_t width) {
    for (size_t i = 0; i < width; i++)
        if (at[i] || gap_at(step, at + i))
            return false;
    return true;
}

static void print_value(CSource *source, FILE *out, const Step *step, const ApiField *field, const char *at);

static void print_struct(CSource *source, FILE *out, const Step *step, const ApiField *type, const char *at) {
    const char *separator = "{";
    for (const ApiField *member = type->members; member < type->members + type->member_count; member++) {
        if (member_in_use(type, member, at) && !is_blank(step, at + member->offset, member->width)) {
            fprintf(out, "%s.%s = ", separator, member->name);
            print_value(source, out, step, member, at + member->offset);
            separator = ", ";
        }
    }
    fputs(*separator == '{' ? "{0}" : "}", out);
}

static void print_value(CSource *source, FILE *out, const Step *step, const ApiField *field, const char *at) {
    uint64_t value = field_load(field, at);
    if (field->role == API_STRUCT) {
        print_struct(source, out, step, field, at);
    } else if (gap_at(step, at)) {
        print_gap(source, out, step, gap_at(step, at));
    } else if (field->role == API_RAW) {
        for (size_t i = 0; i < field->width; i++)
            fprintf(out, "%s%d%s", i ? ", " : "{", (unsigned char)at[i], i + 1 == field->width ? "}" : "");
    } else if (field->role == API_ENUM || field->role == API_FLAGS) {
        print_named_number(source, out, field, value);
    } else if (field->role == API_INT || field->role == API_DEVICE) {
        fprintf(out, "%" PRId64, (int64_t)value);
    } else {
        print_size(out, value);
    }
}

/* What the step makes in that argument, or NULL. */
static const Made *made_in(const Step *step, unsigned arg) {
    for (size_t i = 0; i < step->made_count; i++)
        if (step->made[i].place.arg == (int)arg)
            return &step->made[i];
    return NULL;
}

static void c_print_argument(CSource *source, FILE *out, const Step *step, unsigned arg) {
    const Call *call = &step->call;
    const ApiField *field = &call->variant->args[arg];
    const ApiField *type = call_arg_type(call, arg);
    if (field->passing == API_BY_VALUE || gap_at(step, &call->args[arg])) {
        print_value(source, out, step, field, (const char *)&call->args[arg]);
    } else if (!call->args[arg]) {
        fputs("NULL", out);
    } else if (field->passing == API_OUT && made_in(step, arg)) {
        fputc('&', out);
        c_print_variable(source, out, made_in(step, arg)->resource);
    } else if (field->passing == API_OUT || !type || !call_arg_length(call, arg)) {
        source->has_output = true;
        fputs("output", out);
    } else {
        declare_struct(source, type);
        bool is_copied = field->passing == API_BY_COPY;
        const char *name = type->type_name ? type->type_name : plain_type(type);
        fprintf(out, "(%.*s%s", (int)strcspn(name, " "), name, is_copied ? ")" : "[]){");
        for (uint64_t i = 0; i < call_arg_length(call, arg); i++) {
            if (i)
                fputs(", ", out);
            print_value(source, out, step, type, (const char *)as_pointer(call->args[arg]) + i * type->width);
        }
        fputs(is_copied ? "" : "}", out);
    }
}

void c_print_call(CSource *source, FILE *out, const Step *step) {
    const ApiVariant *variant = step->call.variant;
    c_declare_call(source, variant);
    fprintf(out, "%s(", variant->symbol);
    for (unsigned arg = 0; arg < variant->arg_count; arg++) {
        if (arg)
            fputs(", ", out);
        const Made *made = made_in(step, arg);
        if (made && variant->args[arg].passing == API_BY_VALUE) {
            c_print_variable(source, out, made->resource);
            fputs(" = ", out);
        } else if (made && variant->args[arg].passing == API_IN) {
            if (is_first_mention(source, "filled"))
                fputs("static void *filled;\n", source->variables.out);
            fputs("filled = ", out);
        }
        c_print_argument(source, out, step, arg);
    }
    fputc(')', out);
}

void c_print_inner_outputs(CSource *source, FILE *out, const Step *step) {
    for (const Made *made = step->made; made < step->made + step->made_count; made++) {
        if (step->call.variant->args[made->place.arg].passing != API_IN)
            continue;
        fputs("    ", out);
        c_print_variable(source, out, made->resource);
        fprintf(out, " = ((uint64_t *)filled)[%zu];\n", made->place.offset / sizeof(uint64_t));
    }
}
