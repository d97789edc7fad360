/* Which pointers a kernel stores through, from its PTX. Each register has the set of parameters that it may be made of:
 *
 *     ld.param.b64   %rd6, [add_param_2];       %rd6 has parameter 2
 *     add.s64        %rd3, %rd6, %rd7;          so has %rd3
 *     st.global.b32  [%rd3], %r3;               parameter 2 is written
 *
 * What is loaded from memory is an index or a value, and has none. */
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/text.h"
#include "core/signatures/signature.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$%"

enum { MOST_FOLLOWED = 64 };

typedef struct {
    Index of_registers;
    uint64_t written, escaped;
    bool has_grown;
} Flow;

static uint64_t key_of(const char *name) {
    OWNED char *alone = heap_format("%.*s", (int)strspn(name, NAME_LETTERS), name);
    return hash_text(1, alone);
}

static uint64_t parameters_in(const Flow *flow, const char *operands, const char *end) {
    uint64_t parameters = 0;
    for (const char *at = operands; (at = memchr(at, '%', (size_t)(end - at))); at++)
        parameters |= index_get(&flow->of_registers, key_of(at));
    return parameters;
}

static void add_to_registers(Flow *flow, const char *operands, const char *end, uint64_t parameters) {
    for (const char *at = operands; parameters && (at = memchr(at, '%', (size_t)(end - at))); at++) {
        uint64_t before = index_get(&flow->of_registers, key_of(at));
        index_put(&flow->of_registers, key_of(at), before | parameters);
        flow->has_grown |= (before | parameters) != before;
    }
}

/* Past braces, labels, predicates, comments and the directives that have no semicolon. */
static const char *opcode_of(const char *at) {
    for (;;) {
        at += strspn(at, BLANKS "{}");
        size_t length = strcspn(at, BLANKS);
        if (*at == '.' || *at == '/')
            at += strcspn(at, "\n");
        else if (*at == '@' || (length && at[length - 1] == ':'))
            at += length;
        else
            return at;
    }
}

static void follow(Flow *flow, const char *instruction) {
    const char *opcode = opcode_of(instruction);
    const char *operands = opcode + strcspn(opcode, BLANKS);
    const char *end = operands + strlen(operands);
    const char *address = strchr(operands, '[');
    const char *address_end = address ? address + strcspn(address, "]") : NULL;
    const char *sources = operands + strcspn(operands, operands[strspn(operands, BLANKS)] == '{' ? "}" : ",");
    const char *parameter = strstr(operands, "_param_");
    unsigned long number = parameter ? strtoul(parameter + strlen("_param_"), NULL, 10) : MOST_FOLLOWED;
    bool stores =
        text_starts_with(opcode, "st") || text_starts_with(opcode, "atom") || text_starts_with(opcode, "red.");
    if (number < MOST_FOLLOWED) {
        add_to_registers(flow, operands, sources, (uint64_t)1 << number);
    } else if (!address) {
        add_to_registers(flow, operands, sources, parameters_in(flow, sources, end));
    } else if (stores || text_starts_with(opcode, "cp.")) { /* A copy's first address is where it goes. */
        flow->written |= parameters_in(flow, address, address_end);
        if (stores && memmem(opcode, (size_t)(operands - opcode), "64", 2))
            flow->escaped |= parameters_in(flow, address_end, end);
    } else if (text_starts_with(opcode, "tensormap")) {
        flow->escaped |= parameters_in(flow, operands, end);
    }
}

void signature_find_stores(Signature *signature, const char *body) {
    Flow flow = {.has_grown = true};
    while (flow.has_grown) { /* A loop can bring a pointer back to an earlier line. */
        flow.has_grown = false;
        OWNED char *copy = heap_copy(body);
        for (char *rest = copy, *instruction; (instruction = strsep(&rest, ";"));)
            follow(&flow, instruction);
    }
    index_clear(&flow.of_registers);
    for (size_t i = 0; i < signature->count && i < MOST_FOLLOWED; i++) {
        Parameter *parameter = &signature->parameters[i];
        if (parameter->size != sizeof(void *))
            continue;
        if (flow.written >> i & 1)
            parameter->use = POINTER_IS_WRITTEN;
        else if (!(flow.escaped >> i & 1))
            parameter->use = POINTER_IS_READ;
    }
}
