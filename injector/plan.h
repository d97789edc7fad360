/* The scripts of a run, as cufault read them. Processes get this copy, whatever happens to the files or to the working
 * folder afterwards. */
#pragma once

#include "core/common/problem.h"
#include "core/session/session.h"

#include <stddef.h>

typedef enum {
    PLAN_SCRIPT = 'e',
    PLAN_SHORTHAND = 's', /* A script that the user did not write, so its line numbers mean nothing. */
    PLAN_PLATFORM = 'P',  /* A script whose rules need not fire. */
    PLAN_PARAMETER = 'p',
    PLAN_FOLDER = 'd', /* Where `require` looks. */
    PLAN_UNSAFE = 'u'  /* Scripts get the whole standard library. */
} PlanItemKind;

typedef struct {
    PlanItemKind kind;
    char *name; /* What messages call it. */
    char *text;
} PlanItem;

/* Starts zeroed. */
typedef struct {
    PlanItem *items;
    size_t count;
} Plan;

void plan_add(Plan *plan, PlanItemKind kind, const char *name, const char *text);

/* A file, or the name of a shipped scenario or platform. `kind` is PLAN_SCRIPT or PLAN_PLATFORM. */
bool plan_add_file(Plan *plan, PlanItemKind kind, const char *path, Problem *problem);

/* CALL:ERROR[:NTH[-LAST]] */
bool plan_add_shorthand(Plan *plan, const char *shorthand, Problem *problem);

/* The text of the last such item, or NULL. */
const char *plan_find(const Plan *plan, PlanItemKind kind, const char *name);

/* Lets `require` find what is in the working folder, and then what cufault ships. */
void plan_add_standard_folders(Plan *plan);

static inline bool plan_item_is_code(const PlanItem *item) {
    return item->kind == PLAN_SCRIPT || item->kind == PLAN_SHORTHAND || item->kind == PLAN_PLATFORM;
}

bool plan_save(const Plan *plan, const Session *session, Problem *problem);
bool plan_load(Plan *plan, const Session *session, Problem *problem);
void plan_free(Plan *plan);
