/* Each row is what measure_layout.py printed when that version ran it. They are in order, and end with a
 * `minor` of 0. */
#pragma once

#include "core/python/layout.h"

/* clang-format off */
static const PythonLayout python_layouts[] = {
    {.minor = 9, .thread_frame = 24, .frame_previous = 24, .frame_code = 32, .frame_instruction = 104,
     .instruction_size = 1, .code_file = 104, .code_name = 112, .code_first_line = 40, .code_line_table = 120,
     .text_length = 16, .text_state = 32, .ascii_data = 48, .compact_data = 72, .kind_unit = 4, .compact_mask = 32,
     .ascii_mask = 64, .bytes_data = 32},
    {.minor = 10, .thread_frame = 24, .frame_previous = 24, .frame_code = 32, .frame_instruction = 96,
     .instruction_size = 2, .code_file = 104, .code_name = 112, .code_first_line = 40, .code_line_table = 120,
     .text_length = 16, .text_state = 32, .ascii_data = 48, .compact_data = 72, .kind_unit = 4, .compact_mask = 32,
     .ascii_mask = 64, .bytes_data = 32},
    {.minor = 11, .has_cframe = 1, .thread_frame = 56, .cframe_frame = 8, .frame_previous = 48, .frame_code = 32,
     .frame_instruction = 56, .frame_is_entry = 68, .code_instructions = 184, .code_file = 112, .code_name = 120,
     .code_qualified_name = 128, .code_first_line = 72, .code_line_table = 136, .text_length = 16, .text_state = 32,
     .ascii_data = 48, .compact_data = 72, .kind_unit = 4, .compact_mask = 32, .ascii_mask = 64, .bytes_data = 32},
    {.minor = 12, .has_cframe = 1, .thread_frame = 56, .frame_previous = 8, .frame_instruction = 56,
     .frame_owner = 70, .entry_owner = 3, .code_instructions = 192, .code_file = 112, .code_name = 120,
     .code_qualified_name = 128, .code_first_line = 68, .code_line_table = 136, .code_version = 92, .text_length = 16,
     .text_state = 32, .ascii_data = 40, .compact_data = 56, .kind_unit = 4, .compact_mask = 32, .ascii_mask = 64,
     .bytes_data = 32},
    {.minor = 13, .thread_frame = 72, .frame_previous = 8, .frame_instruction = 56, .frame_owner = 70,
     .entry_owner = 3, .code_instructions = 200, .code_file = 112, .code_name = 120, .code_qualified_name = 128,
     .code_first_line = 68, .code_line_table = 136, .code_version = 92, .text_length = 16, .text_state = 32,
     .ascii_data = 40, .compact_data = 56, .kind_unit = 4, .compact_mask = 32, .ascii_mask = 64, .bytes_data = 32},
    {.minor = 14, .thread_frame = 72, .frame_previous = 8, .frame_instruction = 56, .frame_owner = 74,
     .entry_owner = 3, .code_instructions = 208, .code_file = 112, .code_name = 120, .code_qualified_name = 128,
     .code_first_line = 68, .code_line_table = 136, .code_version = 92, .text_length = 16, .text_state = 32,
     .ascii_data = 40, .compact_data = 56, .kind_unit = 4, .compact_mask = 32, .ascii_mask = 64, .bytes_data = 32},
    {.minor = 15, .thread_frame = 72, .frame_previous = 8, .frame_instruction = 56, .frame_owner = 74,
     .entry_owner = 3, .code_instructions = 208, .code_file = 112, .code_name = 120, .code_qualified_name = 128,
     .code_first_line = 68, .code_line_table = 136, .code_version = 92, .text_length = 16, .text_state = 32,
     .ascii_data = 40, .compact_data = 56, .kind_unit = 4, .compact_mask = 32, .ascii_mask = 64, .bytes_data = 32},
    {0}};
/* clang-format on */
