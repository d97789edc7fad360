#pragma once

#include "core/store/sweep_file.h"

#include <stdio.h>

/* The bad cases by cause, the ranges of a sweep of the card's size, and the totals. The second has a table by call site
 * too. */
void sweep_report_text(FILE *out, const Sweep *sweep);
void sweep_report_with_sites(FILE *out, const Sweep *sweep);

/* Each prints nothing if there is nothing to say. */
void sweep_report_groups(FILE *out, const Sweep *sweep, size_t most);
void sweep_report_ranges(FILE *out, const Sweep *sweep);
void sweep_report_reach(FILE *out, const Sweep *sweep);

/* "11 cases: 10 recovered, 1 failed" */
void sweep_report_totals(FILE *out, const Sweep *sweep);

void sweep_report_list(FILE *out, const Sweep *sweep);

/* sweep_json.c */
void sweep_report_json(FILE *out, const Sweep *sweep);

/* sweep_junit.c */
bool sweep_write_junit(const char *path, const Sweep *sweep, Problem *problem);

/* For a sweep that has no results. */
bool sweep_write_junit_error(const char *path, const char *command, const char *message, Problem *problem);
