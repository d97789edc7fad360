#include "tool/analysis/check/suppressions.h"

#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/common/text_file.h"

#include <stdlib.h>

static bool add_line(char *line, void *context, Problem *problem) {
    Suppressions *suppressions = context;
    const char *name = text_file_next_word(&line);
    Suggestion suggestion = {.typed = name};
    for (CheckRule rule = 0; rule < CHECK_RULE_COUNT; rule++) {
        if (!strcasecmp(name, check_rule_names[rule])) {
            APPEND(suppressions->items, suppressions->count) =
                (__typeof__(*suppressions->items)){rule, *line ? heap_copy(line) : NULL};
            return true;
        }
        suggestion_consider(&suggestion, check_rule_names[rule]);
    }
    return PROBLEM(problem, "check has no rule '%.100s'%s", name, suggestion_phrase(&suggestion));
}

bool suppressions_read(Suppressions *suppressions, const char *path, Problem *problem) {
    return text_file_read_lines(path, "list of suppressions", add_line, suppressions, problem);
}

static bool is_suppressed(const Suppressions *suppressions, Trace *trace, const Finding *finding) {
    for (size_t i = 0; i < suppressions->count; i++) {
        const TraceStack *stack =
            suppressions->items[i].rule == finding->rule ? trace_stack(trace, finding->stack) : NULL;
        if (stack && stack_matches(stack->frames, stack->count, &suppressions->items[i].glob,
                                   suppressions->items[i].glob != NULL))
            return true;
    }
    return false;
}

void suppressions_apply(const Suppressions *suppressions, Trace *trace, Findings *findings) {
    size_t kept = 0;
    for (size_t i = 0; i < findings->count; i++) {
        if (is_suppressed(suppressions, trace, findings->items[i]))
            finding_free(findings->items[i]);
        else
            findings->items[kept++] = findings->items[i];
    }
    findings->suppressed += findings->count - kept;
    findings->count = kept;
}

void suppressions_free(Suppressions *suppressions) {
    for (size_t i = 0; i < suppressions->count; i++)
        free(suppressions->items[i].glob);
    free(suppressions->items);
}
