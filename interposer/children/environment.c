#include "interposer/children/environment.h"

#include "core/session/run_variables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    const char *mark; /* What the run's own items of that list have in them. */
    bool goes_first;
    char items[16384];
} RunVariable;

static RunVariable run_variables[] = {{"LD_PRELOAD", "/" SESSION_FOLDER_PREFIX, false, ""},
                                      {"LD_LIBRARY_PATH", "/" SESSION_FOLDER_PREFIX, true, ""},
                                      {"ASAN_OPTIONS", ASAN_MAY_COME_LATER, true, ""},
                                      {OWN_RUN_VARIABLE, "/" SESSION_FOLDER_PREFIX, true, ""}};

static RunVariable *const variables_end = run_variables + sizeof run_variables / sizeof *run_variables;

__attribute__((constructor, visibility("default"))) void cufault_follow_children(void) {
    for (RunVariable *variable = run_variables; variable < variables_end; variable++) {
        size_t used = 0;
        variable->items[0] = '\0';
        bool is_of_run = variable == run_variables || *run_variables[0].items;
        for (const char *item = is_of_run ? getenv(variable->name) : NULL; item && *item;) {
            size_t length = strcspn(item, ": ");
            if (memmem(item, length, variable->mark, strlen(variable->mark)) &&
                used + length + 2 < sizeof variable->items)
                used += (size_t)sprintf(variable->items + used, "%s%.*s", used ? ":" : "", (int)length, item);
            item += length + (item[length] != '\0');
        }
    }
}

/* The value, if the assignment is to that variable. */
static const char *value_in(const char *assignment, const RunVariable *variable) {
    size_t length = strlen(variable->name);
    return !strncmp(assignment, variable->name, length) && assignment[length] == '=' ? assignment + length + 1 : NULL;
}

static const char *value_among(char *const *variables, const RunVariable *variable) {
    for (; variables && *variables; variables++)
        if (value_in(*variables, variable))
            return value_in(*variables, variable);
    return "";
}

static bool is_lacking(char *const *variables, const RunVariable *variable) {
    return *variable->items && !strstr(value_among(variables, variable), variable->mark);
}

RestoreRoom run_environment_room(char *const *variables) {
    RestoreRoom room = {0};
    for (RunVariable *variable = run_variables; variable < variables_end; variable++) {
        if (!is_lacking(variables, variable))
            continue;
        room.pointers++;
        room.bytes += strlen(variable->name) + strlen(variable->items) + strlen(value_among(variables, variable)) + 3;
    }
    for (size_t i = 0; room.bytes && variables && variables[i]; i++)
        room.pointers++;
    room.pointers += room.bytes != 0;
    return room;
}

void run_environment_restore(char *const *variables, char **restored, char *bytes) {
    for (size_t i = 0; variables && variables[i]; i++) {
        bool is_replaced = false;
        for (RunVariable *variable = run_variables; variable < variables_end; variable++)
            is_replaced |= value_in(variables[i], variable) && is_lacking(variables, variable);
        if (!is_replaced)
            *restored++ = variables[i];
    }
    for (RunVariable *variable = run_variables; variable < variables_end; variable++) {
        const char *given = value_among(variables, variable);
        if (!is_lacking(variables, variable))
            continue;
        *restored++ = bytes;
        bytes = stpcpy(stpcpy(bytes, variable->name), "=");
        bytes = stpcpy(stpcpy(bytes, variable->goes_first ? variable->items : given), *given ? ":" : "");
        bytes = stpcpy(bytes, variable->goes_first ? given : variable->items) + 1;
    }
    *restored = NULL;
}
