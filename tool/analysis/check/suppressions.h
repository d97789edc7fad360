/* Findings that a team has accepted. A line of the file is a rule, and then perhaps a glob on a function, file or
 * library in the finding's stack. */
#pragma once

#include "tool/analysis/check/findings.h"

/* Starts zeroed. */
typedef struct Suppressions {
    struct {
        const CheckRule *rule;
        char *glob; /* NULL for anywhere. */
    } * items;
    size_t count;
} Suppressions;

bool suppressions_read(Suppressions *suppressions, const char *path, Problem *problem);
bool suppressions_cover(const Suppressions *suppressions, Trace *trace, const CheckRule *rule, int64_t stack);
void suppressions_free(Suppressions *suppressions);
