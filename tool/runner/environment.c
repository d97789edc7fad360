#include "tool/runner/environment.h"

#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/place/libraries.h"
#include "core/session/simulated_libraries.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void extend_list(const char *variable, const char *item, bool goes_first) {
    const char *old = getenv(variable);
    OWNED char *list =
        old && *old ? heap_format("%s:%s", goes_first ? item : old, goes_first ? old : item) : heap_copy(item);
    setenv(variable, list, true);
}

static void preload(const Session *session, const char *name) {
    OWNED char *library = session_path(session, name);
    extend_list("LD_PRELOAD", library, false);
}

/* What the user preloads stays in front, since it may wrap CUDA's functions. A copy of NVIDIA's own library, as people
 * preload a newer NCCL, goes behind the simulated one. */
static void preload_simulator(const Session *session) {
    const char *old = getenv("LD_PRELOAD");
    OWNED char *items = heap_copy(old ? old : "");
    OWNED char **copies = NULL;
    size_t copy_count = 0;
    unsetenv("LD_PRELOAD");
    for (char *rest = items, *item; (item = strsep(&rest, ": "));) {
        if (simulated_library_named(text_file_name(item)))
            APPEND(copies, copy_count) = item;
        else if (*item)
            extend_list("LD_PRELOAD", item, false);
    }
    for (size_t i = 0; i < SIMULATED_LIBRARY_COUNT; i++)
        preload(session, simulated_libraries[i].soname);
    preload(session, SIMULATED_LOADER);
    for (size_t i = 0; i < copy_count; i++)
        extend_list("LD_PRELOAD", copies[i], false);
}

/* Both lists: the search path alone misses a DT_RPATH, and a launcher that resets it; preloading alone misses
 * dlopen("libcuda.so"). */
static void enter_run(const Session *session) {
    extend_list("LD_LIBRARY_PATH", session->folder, true);
    if (session->is_simulated)
        preload_simulator(session);
    else
        preload(session, simulated_libraries[SIMULATED_DRIVER].soname);
    preload(session, SESSION_CHILDREN_LINK);
    OWNED char *garbage = session_path(session, SESSION_GARBAGE_LINK);
    if (session->fills_unset_memory) /* In front of an allocator that the user preloads. */
        extend_list("LD_PRELOAD", garbage, true);
    extend_list("ASAN_OPTIONS", ASAN_MAY_COME_LATER, true);
}

char **environment_of_run(const Session *session) {
    static const char *const changed[] = {"LD_LIBRARY_PATH", "LD_PRELOAD", "ASAN_OPTIONS"};
    const char *before[COUNT_OF(changed)];
    char **variables = NULL;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(changed); i++)
        before[i] = getenv(changed[i]);
    enter_run(session);
    for (char **variable = environ; *variable; variable++)
        APPEND(variables, count) = *variable;
    APPEND(variables, count) = NULL;
    /* glibc never frees a variable's text, so both lists stay whole. */
    for (size_t i = 0; i < COUNT_OF(changed); i++)
        if (before[i] ? setenv(changed[i], before[i], true) : unsetenv(changed[i]))
            heap_exhausted();
    return variables;
}

/* The folder of the run that cufault itself is a process of, or NULL. */
static char *outer_run;

static void remove_runs_from(const char *variable) {
    const char *old = getenv(variable);
    if (!old || !strstr(old, SESSION_FOLDER_PREFIX))
        return;
    OWNED char *items = heap_copy(old);
    unsetenv(variable);
    for (char *rest = items, *item; (item = strsep(&rest, ":"));) {
        const char *name = strstr(item, "/" SESSION_FOLDER_PREFIX);
        if (!name)
            extend_list(variable, item, false);
        else if (!outer_run)
            outer_run = heap_format("%.*s", (int)(name + 1 - item) + (int)strcspn(name + 1, "/"), item);
    }
}

void environment_leave_outer_run(void) {
    remove_runs_from("LD_LIBRARY_PATH");
    remove_runs_from("LD_PRELOAD");
    session_redirect_children();
}

void environment_tell_outer_run(const char *program) {
    Session *outer = outer_run ? session_open(outer_run) : NULL;
    if (!outer)
        return;
    session_doubt(outer, DOUBT_LOST_CALLS, "another cufault, inside this one, ran %.400s", program);
    session_close(outer);
}

void environment_describe(Facts *facts) {
    for (const Library *library = libraries; library->name; library++)
        for (const char *const *name = library->variables; name && *name; name++)
            if (getenv(*name))
                facts_set(facts, fact_of(FACTS_OF_ENVIRONMENT, *name), "%s", getenv(*name));
}
