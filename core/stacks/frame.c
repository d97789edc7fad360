#include "core/stacks/frame.h"

#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/text.h"

#include <stdlib.h>
#include <string.h>

uint64_t frame_hash(uint64_t hash, const Frame *frame) {
    hash = hash_text(hash_text(hash_text(hash, frame->module), frame->function), frame->file);
    return hash_word(hash_word(hash, frame->offset), frame->line);
}

char *frame_bare_function(const Frame *frame) {
    static const char anonymous[] = "(anonymous namespace)";
    if (frame_is_python(frame))
        return heap_copy(frame->function);
    const char *end = frame->function;
    while (text_starts_with(end += strcspn(end, "(."), anonymous))
        end += strlen(anonymous);
    return heap_format("%.*s", (int)(end - frame->function), frame->function);
}

void frame_end(Frame *frame) {
    free((char *)frame->module);
    free((char *)frame->function);
    free((char *)frame->file);
}
