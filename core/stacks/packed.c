#include "core/stacks/packed.h"

#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

void packed_begin(PackedStack *packed) {
    packed->count = 0;
    packed->text_bytes = 1;
    packed->texts[0] = '\0';
}

static uint16_t add_text(PackedStack *packed, const char *text) {
    size_t at = 0;
    while (at < packed->text_bytes && strcmp(packed->texts + at, text) != 0)
        at += strlen(packed->texts + at) + 1;
    if (at < packed->text_bytes)
        return (uint16_t)at;
    if (at + strlen(text) >= sizeof packed->texts)
        return 0;
    packed->text_bytes = (uint32_t)(stpcpy(packed->texts + at, text) + 1 - packed->texts);
    return (uint16_t)at;
}

/* A library that was loaded by a relative path must be found from cufault's working folder too. */
void packed_add_address(PackedStack *packed, CodeAddress address) {
    char absolute[PATH_MAX];
    if (*address.module && *address.module != '/' && realpath(address.module, absolute))
        address.module = absolute;
    packed->frames[packed->count++] = (PackedFrame){address.offset, 0, add_text(packed, address.module), 0};
}

void packed_add_python(PackedStack *packed, const char *function, const char *file, uint32_t line,
                       uint32_t evaluation) {
    packed->frames[packed->count++] =
        (PackedFrame){line, evaluation, add_text(packed, file), add_text(packed, function)};
}

uint64_t packed_hash(const PackedStack *packed) {
    uint64_t hash = packed->count;
    for (const PackedFrame *frame = packed->frames; frame < packed->frames + packed->count; frame++) {
        hash = hash_text(hash_text(hash, packed->texts + frame->file), packed->texts + frame->function);
        hash = hash_word(hash_word(hash, frame->position), frame->evaluation);
    }
    return hash ? hash : 1;
}

static size_t address_count(const PackedStack *packed) {
    size_t count = 0;
    while (count < packed->count && !packed->frames[count].evaluation)
        count++;
    return count;
}

bool packed_is_sound(const PackedStack *packed) {
    if (packed->count > COUNT_OF(packed->frames) || !packed->text_bytes || packed->text_bytes > sizeof packed->texts ||
        packed->texts[packed->text_bytes - 1])
        return false;
    for (const PackedFrame *frame = packed->frames; frame < packed->frames + packed->count; frame++)
        if (frame->file >= packed->text_bytes || frame->function >= packed->text_bytes)
            return false;
    size_t addresses = address_count(packed);
    return addresses <= STACK_MAX_FRAMES && packed->count - addresses <= STACK_MAX_PYTHON_FRAMES;
}

/* Every address gets a frame, however many functions were inlined at those before it: sites are named by them. */
static size_t name_addresses(const PackedStack *packed, AddressNamer *name, void *namer,
                             Frame frames[STACK_MAX_SOURCE_FRAMES]) {
    size_t addresses = address_count(packed);
    size_t used = 0;
    for (size_t i = 0; i < addresses; i++) {
        CodeAddress address = {packed->texts + packed->frames[i].file, packed->frames[i].position};
        if (name)
            used += name(namer, address, frames + used, STACK_MAX_SOURCE_FRAMES - used - (addresses - i - 1));
        else
            frames[used++] = (Frame){.module = address.module, .function = "", .file = "", .offset = address.offset};
    }
    return used;
}

/* Some builds of 3.14 give each instruction a function, which the loop may have called or jumped to. */
static bool is_interpreter_loop(const Frame *frame, const Frame *caller) {
    static const char loop[] = "_PyEval_EvalFrameDefault";
    return text_starts_with(frame->function, loop) ||
           (text_starts_with(frame->function, "_TAIL_CALL_") && !(caller && text_starts_with(caller->function, loop)));
}

/* Adds Python frames from `next` on, as far as that evaluation, and returns the first that is left. */
static size_t add_python_frames(const PackedStack *packed, size_t next, uint32_t evaluation, Stack *stack) {
    for (; next < packed->count && packed->frames[next].evaluation <= evaluation; next++) {
        const PackedFrame *frame = &packed->frames[next];
        stack->frames[stack->count++] = (Frame){.module = FRAME_PYTHON_MODULE,
                                                .function = packed->texts + frame->function,
                                                .file = packed->texts + frame->file,
                                                .line = (uint32_t)frame->position};
    }
    return next;
}

void packed_unpack(const PackedStack *packed, AddressNamer *name, void *namer, Stack *stack) {
    Frame native[STACK_MAX_SOURCE_FRAMES];
    size_t native_count = name_addresses(packed, name, namer, native);
    size_t next_python = address_count(packed);
    uint32_t evaluations = 0;
    stack->count = stack->site = 0;
    for (size_t i = 0; i < native_count; i++) {
        if (is_interpreter_loop(&native[i], i + 1 < native_count ? &native[i + 1] : NULL))
            next_python = add_python_frames(packed, next_python, ++evaluations, stack);
        stack->frames[stack->count++] = native[i];
    }
    /* These lie beyond the return addresses that were kept. */
    add_python_frames(packed, next_python, UINT32_MAX, stack);
}
