#pragma once

#include "tool/analysis/diff.h"

#include <stdio.h>

void diff_report_text(FILE *out, Trace *const traces[2], const Diff *diff);
void diff_report_json(FILE *out, Trace *const traces[2], const Diff *diff);
