/* Where one version of CPython keeps what its stacks are made of. Each number is an offset in bytes, unless it says
 * otherwise. They are the same on x86-64 and aarch64, and in every release of a minor version. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int minor;

    /* PyThreadState. 3.11 and 3.12 have the current frame in a _PyCFrame. */
    bool has_cframe;
    uint16_t thread_frame, cframe_frame;

    /* PyFrameObject until 3.10, and then _PyInterpreterFrame. */
    uint16_t frame_previous, frame_code, frame_instruction;
    uint16_t frame_is_entry; /* 3.11: native code called this frame. */
    uint16_t frame_owner;    /* From 3.12: a frame that has at least `entry_owner` stands for such a call. */
    uint8_t entry_owner;

    /* PyCodeObject. Until 3.10 it has no instructions inside it, and a frame counts them in units of this size. */
    uint16_t code_instructions, instruction_size;
    uint16_t code_file, code_name, code_first_line, code_line_table;
    uint16_t code_qualified_name; /* From 3.11. */
    uint16_t code_version;        /* From 3.12: no two code objects have the same. */

    /* str, with masks for its state; and bytes. */
    uint16_t text_length, text_state, ascii_data, compact_data;
    uint32_t kind_unit, compact_mask, ascii_mask;
    uint16_t bytes_data;
} PythonLayout;
