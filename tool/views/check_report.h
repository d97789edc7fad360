#pragma once

#include "tool/analysis/check/findings.h"

#include <jansson.h>
#include <stdio.h>

/* The doubts of a run that has just ended have been told already. */
void check_report_text(FILE *out, Trace *trace, const Findings *findings, bool has_told_doubts);

/* It takes over the list of expectations. */
void check_report_json(FILE *out, Trace *trace, const Findings *findings, json_t *expectations);

/* "call 7, thread 1, in reserve_pool (pool.c:41)" */
void print_place(FILE *out, Trace *trace, uint64_t seq, bool names_call);
