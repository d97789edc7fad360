#pragma once

#include "core/store/sweep_file.h"

#include <stdio.h>

/* Each bad case, and a table by call site. */
void sweep_report_text(FILE *out, const Sweep *sweep);

/* "11 cases: 10 recovered, 1 failed" */
void sweep_report_totals(FILE *out, const Sweep *sweep);

void sweep_report_list(FILE *out, const Sweep *sweep);
void sweep_report_json(FILE *out, const Sweep *sweep);

/* sweep_junit.c */
bool sweep_write_junit(const char *path, const Sweep *sweep, Problem *problem);
