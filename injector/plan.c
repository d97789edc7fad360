#include "injector/plan.h"

#include "core/api/errors.h"
#include "core/api/selection.h"
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text_file.h"
#include "injector/scenarios.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void plan_add(Plan *plan, PlanItemKind kind, const char *name, const char *text) {
    APPEND(plan->items, plan->count) = (PlanItem){kind, heap_copy(name), heap_copy(text)};
}

const char *plan_find(const Plan *plan, PlanItemKind kind, const char *name) {
    for (size_t i = plan->count; i-- > 0;)
        if (plan->items[i].kind == kind && !strcmp(plan->items[i].name, name))
            return plan->items[i].text;
    return NULL;
}

static void add_folder(Plan *plan, const char *path) {
    OWNED char *absolute = realpath(path, NULL);
    if (absolute)
        plan_add(plan, PLAN_FOLDER, "", absolute);
}

void plan_add_standard_folders(Plan *plan) {
    OWNED char *shipped = installed_path("scripts");
    OWNED char *scenarios = installed_path(SCENARIO_FOLDER);
    add_folder(plan, ".");
    add_folder(plan, shipped);
    add_folder(plan, scenarios);
}

bool plan_add_file(Plan *plan, PlanItemKind kind, const char *path, Problem *problem) {
    bool is_scenario =
        !strpbrk(path, "/.") && (kind == PLAN_PLATFORM || access(path, F_OK) != 0 || access(path, X_OK) == 0);
    OWNED char *file = is_scenario ? shipped_path(kind == PLAN_PLATFORM, path, problem) : heap_copy(path);
    OWNED char *text = file ? text_file_read(file, "Lua script", problem) : NULL;
    if (!text)
        return false;
    plan_add(plan, kind, path, text);
    if (!is_scenario)
        add_folder(plan, dirname(file));
    return true;
}

/* "3", "3-5", or "3-" for no end. */
static bool parse_occurrences(char *range, uint64_t *first, uint64_t *last, Problem *problem) {
    const char *first_text = strsep(&range, "-");
    *last = INT64_MAX;
    if (!parse_count(first_text, first) || !*first || (range && *range && !parse_count(range, last)))
        return PROBLEM(problem, "calls are counted from 1, and written as 3, 3-5 or 3-");
    if (!range)
        *last = *first;
    return (*first <= *last && *last <= INT64_MAX) ||
           PROBLEM(problem, "the range ends before it starts, or is too large");
}

static bool add_shorthand(Plan *plan, const char *name, char *fields, Problem *problem) {
    const char *call = strsep(&fields, ":");
    const char *error_text = strsep(&fields, ":");
    CallSet calls = {0};
    int error;
    uint64_t first = 1;
    uint64_t last = 1;
    if (!error_text)
        return PROBLEM(problem, "expected CALL:ERROR[:NTH[-LAST]], such as cuMemSetAccess:NOT_READY:3");
    if (!call_set_add(&calls, call, problem) || !call_set_parse_error(&calls, error_text, &error, problem) ||
        (fields && !parse_occurrences(fields, &first, &last, problem)))
        return false;
    OWNED char *quoted = heap_zeroed(4 * strlen(call) + 1);
    for (size_t i = 0; call[i]; i++)
        sprintf(quoted + 4 * i, "\\x%02x", (unsigned char)call[i]);
    OWNED char *times = last == INT64_MAX ? heap_copy("math.huge") : heap_format("%" PRIu64, last - first + 1);
    OWNED char *text = heap_format("fail { call = '%s', error = %d, nth = %" PRIu64 ", times = %s, follow = true }",
                                   quoted, error_code(error), first, times);
    plan_add(plan, PLAN_SHORTHAND, name, text);
    return true;
}

bool plan_add_shorthand(Plan *plan, const char *shorthand, Problem *problem) {
    OWNED char *name = heap_format("--fail %s", shorthand);
    OWNED char *fields = heap_copy(shorthand);
    return add_shorthand(plan, name, fields, problem) || PROBLEM(problem, "%s: %s", name, problem->text);
}

/* The file is a run of items, each its kind's letter and two NUL-terminated texts. */

bool plan_save(const Plan *plan, const Session *session, Problem *problem) {
    OWNED char *path = session_path(session, "plan");
    FILE *file = fopen(path, "we");
    for (size_t i = 0; file && i < plan->count; i++)
        fprintf(file, "%c%s%c%s%c", plan->items[i].kind, plan->items[i].name, 0, plan->items[i].text, 0);
    bool written = file && !ferror(file);
    return (file && fclose(file) == 0 && written) || PROBLEM(problem, "cannot write %s: %s", path, strerror(errno));
}

bool plan_load(Plan *plan, const Session *session, Problem *problem) {
    OWNED char *path = session_path(session, "plan");
    size_t length;
    OWNED char *bytes = file_read(path, GiB, &length);
    if (!bytes)
        return PROBLEM(problem, "cannot read %s: %s", path, strerror(errno));
    for (const char *item = bytes; item + strlen(item) < bytes + length;) {
        const char *text = item + strlen(item) + 1;
        plan_add(plan, (PlanItemKind)item[0], item + 1, text);
        item = text + strlen(text) + (text + strlen(text) < bytes + length);
    }
    return true;
}

void plan_free(Plan *plan) {
    for (size_t i = 0; i < plan->count; i++) {
        free(plan->items[i].name);
        free(plan->items[i].text);
    }
    free(plan->items);
    *plan = (Plan){0};
}
