/* A kernel's parameters, from its C++ name. */
#include "core/api/kernel_arguments.h"
#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/signatures/signature.h"

#include <dlfcn.h>

/* Opened only now, so that a program without C++ kernels does not get the library. */
static char *demangled(const char *symbol) {
    char *(*demangle)(const char *, char *, size_t *, int *) = NULL;
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);
    if (library)
        demangle = dlsym(library, "__cxa_demangle");
    else
        dlerror();
    return demangle ? demangle(symbol, NULL, NULL, NULL) : NULL;
}

static int nesting_of(char letter) {
    return (strchr("(<[{", letter) != NULL) - (strchr(")>]}", letter) != NULL);
}

/* The text between the last parentheses, which it ends; or NULL. */
static char *cut_parameter_list(char *name) {
    char *at = name + strlen(name);
    if (at == name || *--at != ')')
        return NULL;
    *at = '\0';
    for (int depth = 0; at-- > name;)
        if ((depth += (*at == ')') - (*at == '(')) < 0)
            return at + 1;
    return NULL;
}

static char *cut_type(char **rest) {
    char *type = *rest + strspn(*rest, " ");
    char *at = type;
    for (int depth = 0; *at && (depth || *at != ','); at++)
        depth += nesting_of(*at);
    *rest = *at ? at + 1 : at;
    *at = '\0';
    return type;
}

static bool cut_ending(char *type, const char *ending) {
    size_t length = strlen(type);
    if (length < strlen(ending) || strcmp(type + length - strlen(ending), ending) != 0)
        return false;
    type[length - strlen(ending)] = '\0';
    return true;
}

static void cut_qualifiers(char *type) {
    while (cut_ending(type, " const") || cut_ending(type, " volatile") || cut_ending(type, " restrict")) {
    }
}

/* The size of a type that holds no address, which is its alignment too; or 0 for any other. */
static uint32_t size_of_number(const char *type) {
    static const struct {
        const char *name;
        uint32_t size;
    } types[] = {{"bool", 1},           {"char", 1},    {"signed char", 1}, {"unsigned char", 1}, {"short", 2},
                 {"unsigned short", 2}, {"int", 4},     {"float", 4},       {"unsigned int", 4},  {"double", 8},
                 {"__half", 2},         {"__half2", 4}, {"float2", 8},      {"float4", 16},       {"__nv_bfloat16", 2},
                 {"double2", 16},       {"int2", 8},    {"int4", 16}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (!strcmp(type, types[i].name))
            return types[i].size;
    return 0;
}

static bool is_wide_integer(const char *type) {
    const char *bare = text_starts_with(type, "unsigned ") ? type + strlen("unsigned ") : type;
    return !strcmp(bare, "long") || !strcmp(bare, "long long");
}

/* `leads_further` is set if the kernel may find other addresses in it, or behind it. */
static Parameter parameter_of(char *type, bool *leads_further) {
    cut_qualifiers(type);
    if (cut_ending(type, "*")) {
        OWNED char *pointee = heap_copy(type); /* A range's ends agree in their qualifiers, so the type keeps them. */
        PointerUse use = cut_ending(pointee, " const") ? POINTER_IS_READ : POINTER_USE_IS_UNKNOWN;
        cut_qualifiers(pointee);
        *leads_further |= !size_of_number(pointee);
        return (Parameter){
            .size = sizeof(void *), .alignment = sizeof(void *), .traits = POINTER_IS_PROVEN, .use = use};
    }
    if (is_wide_integer(type))
        return (Parameter){.size = sizeof(uint64_t), .alignment = sizeof(uint64_t)};
    uint32_t size = size_of_number(type);
    *leads_further |= !size;
    return (Parameter){.size = size, .alignment = size, .is_number = size};
}

/* A kernel that is given a count does not need an end. */
static void drop_ends(Signature *signature) {
    for (size_t i = 0; i < signature->count; i++)
        signature->parameters[i].traits &= ~(unsigned)POINTER_MAY_BE_END;
}

Signature signature_from_name(const char *symbol) {
    const char *start = text_starts_with(symbol, "__nv_static_") ? strstr(symbol, "__Z") : NULL;
    if (start)
        symbol = start + 1;
    OWNED char *name = text_starts_with(symbol, "_Z") ? demangled(symbol) : NULL;
    char *rest = name ? cut_parameter_list(name) : NULL;
    Signature signature = {.is_known = rest};
    bool leads_further = false;
    bool has_count = false;
    for (const char *previous = ""; rest && *rest;) {
        char *type = cut_type(&rest);
        Parameter parameter = parameter_of(type, &leads_further);
        if (parameter.traits && !strcmp(type, previous))
            parameter.traits |= POINTER_MAY_BE_END;
        has_count |=
            !parameter.traits && (is_wide_integer(type) || !strcmp(type, "int") || !strcmp(type, "unsigned int"));
        previous = parameter.traits ? type : "";
        APPEND(signature.parameters, signature.count) = parameter;
    }
    if (has_count)
        drop_ends(&signature);
    signature.is_complete = signature.is_known && !leads_further;
    return signature;
}
