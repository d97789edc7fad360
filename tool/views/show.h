/* A trace as text or JSON. Both stream, so a trace of any length takes the same memory. */
#pragma once

#include "tool/views/listing.h"

#include <stdio.h>

typedef struct {
    CallFilter filter;
    bool only_summary;
    bool all_stacks; /* Otherwise only those of failures. */
} ShowOptions;

void show_text(FILE *out, Trace *trace, const ShowOptions *options);
void show_json(FILE *out, Trace *trace, const ShowOptions *options);
