/* Calls and stacks as text, in the manner of strace. */
#pragma once

#include "core/api/call.h"
#include "core/api/errors.h"
#include "core/place/text.h"
#include "core/store/reader.h"

#include <stdio.h>

/* cuMemCreate(handle=[0x7f00], size=32 MiB, prop={type=…}, flags=0). Outputs are in brackets, what is unknown is "?",
 * and fields of a struct that are 0 are left out. */
void print_call(FILE *out, const Call *call);

/* "0", or "600 CUDA_ERROR_NOT_READY". */
void print_result(FILE *out, int result);

/* The name of a call's error, or "never returned". */
ErrorName failure_name(bool has_finished, int result);

/* From the call site outwards. */
void print_frames(FILE *out, const Stack *stack, FramesShown shown, const char *indent);

/* "at train.py:12 in step", but "in grow (pool.c:41)". */
const char *place_preposition(const Place *place);

/* "rank 3", or else "process 4711". */
NumberText process_name(int64_t pid, int64_t rank);

/* A line for each thing that the row's remark says. */
void print_remark(FILE *out, const TraceCall *row, const char *indent);
