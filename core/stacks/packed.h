/* A stack as it leaves the program: return addresses in terms of files, and then any Python frames. It has no pointers.
 */
#pragma once

#include "core/stacks/frame.h"

/* A return address that means the same in every run of the same files. */
typedef struct {
    const char *module; /* The loader's own string; "" for code that belongs to no file. */
    uint64_t offset;
} CodeAddress;

typedef struct {
    uint64_t position;       /* The offset of a return address, or the line of a Python frame. */
    uint32_t evaluation;     /* 0 for a return address. Otherwise, which call of the interpreter's loop runs it. */
    uint16_t file, function; /* Where these begin in `texts`. */
} PackedFrame;

/* Small enough for one block of the spool. Text for which there is no room becomes "". */
typedef struct {
    uint32_t count, text_bytes;
    PackedFrame frames[STACK_MAX_FRAMES + STACK_MAX_PYTHON_FRAMES];
    char texts[40 * 1024];
} PackedStack;

/* Each part goes from the innermost frame outwards. None of these allocates memory. */
void packed_begin(PackedStack *packed);
void packed_add_address(PackedStack *packed, CodeAddress address);
void packed_add_python(PackedStack *packed, const char *function, const char *file, uint32_t line, uint32_t evaluation);

/* Never 0. */
uint64_t packed_hash(const PackedStack *packed);

/* For one that the program could have written over. */
bool packed_is_sound(const PackedStack *packed);

/* Gives the frames of one address, innermost first: at least 1, and at most `room`. */
typedef size_t AddressNamer(void *namer, CodeAddress address, Frame *frames, size_t room);

/* Puts the Python frames in their places among the others. Without `name`, native frames have only their modules and
 * offsets. The stack points into `packed`. */
void packed_unpack(const PackedStack *packed, AddressNamer *name, void *namer, Stack *stack);
