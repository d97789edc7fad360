/* A kernel's parameters, from its PTX. */
#include "core/api/kernel_arguments.h"
#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/signatures/signature.h"

#include <stdlib.h>

#define BLANKS " \t\r\n"

/* What follows ".entry SYMBOL", up to the next entry; or NULL. The caller frees it. */
static char *entry_of(const char *ptx, const char *symbol) {
    for (const char *at = ptx; (at = strstr(at, ".entry"));) {
        at += strlen(".entry");
        at += strspn(at, BLANKS);
        const char *rest = text_starts_with(at, symbol) ? at + strlen(symbol) : "x";
        if (!*rest || !strchr(BLANKS "({", *rest))
            continue;
        const char *next = strstr(rest, ".entry");
        return heap_format("%.*s", (int)(next ? (size_t)(next - rest) : strlen(rest)), rest + strspn(rest, BLANKS));
    }
    return NULL;
}

/* Compilers load a pointer into a register, and convert that for the global space. */
static bool is_converted(const char *body, const char *name) {
    OWNED char *operand = heap_format("[%s]", name);
    const char *load = strstr(body, operand);
    while (load && load > body && *load != '%' && *load != ';')
        load--;
    if (!load || *load != '%')
        return false;
    OWNED char *ending = heap_format("%.*s;", (int)strcspn(load, BLANKS ","), load);
    for (const char *at = load; (at = strstr(at, "cvta.to.global")); at++) {
        const char *source = strchr(at, ',');
        if (source && text_starts_with(source + 1 + strspn(source + 1, BLANKS), ending))
            return true;
    }
    return false;
}

/* Such as ".param .u64 .ptr .align 4 out" or ".param .align 8 .b8 pair[16]". */
static Parameter parameter_of(char *declaration, const char *body) {
    Parameter parameter = {0};
    const char *name = "";
    for (char *word; (word = strsep(&declaration, BLANKS));) {
        for (const char *part = *word == '.' ? word : NULL; part; part = strchr(part + 1, '.')) {
            if (part[1] && strchr("bsuf", part[1]) && !parameter.size)
                parameter.size = (uint32_t)strtoul(part + 2, NULL, 10) / 8;
            if (text_starts_with(part, ".ptr"))
                parameter.traits = POINTER_IS_PROVEN;
        }
        /* After .ptr, an alignment is that of what it points to. */
        if (*word && !strcmp(name, ".align") && !parameter.traits)
            parameter.alignment = (uint32_t)strtoul(word, NULL, 10);
        if (*word)
            name = word;
    }
    if (!parameter.alignment)
        parameter.alignment = parameter.size;
    if (strchr(name, '['))
        parameter.size *= (uint32_t)strtoul(strchr(name, '[') + 1, NULL, 10);
    else if (parameter.size == sizeof(void *) && is_converted(body, name))
        parameter.traits = POINTER_IS_PROVEN;
    return parameter;
}

/* To find an address anywhere but in its parameters, a kernel has to load 64 bits, or call something that does. */
static bool may_load_addresses(const char *body) {
    for (const char *at = body; (at = strstr(at, "ld.")); at++) {
        size_t length = strcspn(at, BLANKS);
        if (!text_starts_with(at, "ld.param") && text_starts_with(at + length - 2, "64") && at[length - 3] != 'f')
            return true;
    }
    return strstr(body, "call");
}

static Signature read_entry(const char *ptx, const char *symbol, bool finds_uses) {
    OWNED char *entry = entry_of(ptx, symbol);
    char *body = entry;
    if (!entry)
        return (Signature){0};
    char *rest = *entry == '(' ? strsep(&body, ")") + 1 : NULL;
    Signature signature = {.is_known = body};
    for (char *declaration; body && (declaration = strsep(&rest, ","));)
        if (strstr(declaration, ".param"))
            APPEND(signature.parameters, signature.count) = parameter_of(declaration, body);
    signature.is_complete = body && !may_load_addresses(body);
    if (body && finds_uses)
        signature_find_stores(&signature, body);
    return signature;
}

Signature signature_from_ptx(const char *ptx, const char *symbol) {
    return read_entry(ptx, symbol, false);
}

Signature signature_with_uses_from_ptx(const char *ptx, const char *symbol) {
    return read_entry(ptx, symbol, true);
}
