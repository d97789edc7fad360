#include "tool/analysis/check/suppressions.h"

#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/common/text_file.h"
#include "core/place/globs.h"

#include <stdlib.h>

static bool add_line(char *line, void *context, Problem *problem) {
    Suppressions *suppressions = context;
    const char *name = text_file_next_word(&line);
    Suggestion suggestion = {.typed = name};
    for (const CheckRule *const *rule = check_rules; *rule; rule++) {
        if (!strcasecmp(name, (*rule)->name)) {
            APPEND(suppressions->items, suppressions->count) =
                (__typeof__(*suppressions->items)){*rule, *line ? heap_copy(line) : NULL};
            return true;
        }
        suggestion_consider(&suggestion, (*rule)->name);
    }
    return PROBLEM(problem, "check has no rule '%.100s'%s", name, suggestion_phrase(&suggestion));
}

bool suppressions_read(Suppressions *suppressions, const char *path, Problem *problem) {
    return text_file_read_lines(path, "list of suppressions", add_line, suppressions, problem);
}

bool suppressions_cover(const Suppressions *suppressions, Trace *trace, const CheckRule *rule, int64_t stack) {
    for (size_t i = 0; i < suppressions->count; i++) {
        char *const *glob = &suppressions->items[i].glob;
        if (suppressions->items[i].rule == rule && (!*glob || globs_fit_stack(glob, 1, trace_stack(trace, stack))))
            return true;
    }
    return false;
}

void suppressions_free(Suppressions *suppressions) {
    for (size_t i = 0; i < suppressions->count; i++)
        free(suppressions->items[i].glob);
    free(suppressions->items);
}
