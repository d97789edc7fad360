/* One HTML file that needs no other. What it says first is plain HTML; its charts are drawn by a script, from JSON. */
#pragma once

#include "core/store/reader.h"
#include "core/store/sweep_file.h"

#include <stdio.h>

/* trace_page.c. A long trace is thinned out. */
bool report_trace(FILE *out, Trace *trace, Problem *problem);

/* sweep_page.c */
void report_sweep(FILE *out, const Sweep *sweep);
