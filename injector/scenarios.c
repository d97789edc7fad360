#include "injector/scenarios.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/text.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

static int is_script(const struct dirent *entry) {
    const char *dot = strrchr(entry->d_name, '.');
    return dot && !strcmp(dot, ".lua");
}

/* Calls `visit` with each name and path, in order. */
static void for_each(const char *shipped, void (*visit)(const char *name, const char *path, void *context),
                     void *context) {
    OWNED char *folder = installed_path(shipped);
    OWNED struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_script, alphasort);
    for (int i = 0; i < count; i++) {
        OWNED char *path = heap_format("%s/%s", folder, entries[i]->d_name);
        *strrchr(entries[i]->d_name, '.') = '\0';
        visit(entries[i]->d_name, path, context);
    }
    for (int i = 0; i < count; i++)
        free(entries[i]);
}

typedef struct {
    Suggestion suggestion;
    char *path;
    const char *phrase;
} ScenarioSearch;

static void compare(const char *name, const char *path, void *context) {
    ScenarioSearch *search = context;
    if (!strcmp(name, search->suggestion.typed))
        search->path = heap_copy(path);
    suggestion_consider(&search->suggestion, name);
    search->phrase = suggestion_phrase(&search->suggestion);
}

char *shipped_path(bool is_platform, const char *name, Problem *problem) {
    ScenarioSearch search = {.suggestion.typed = name, .phrase = ""};
    for_each(is_platform ? PLATFORM_FOLDER : SCENARIO_FOLDER, compare, &search);
    if (!search.path)
        problem_describe(problem, "there is no %s '%s'%s", is_platform ? "platform" : "script or scenario", name,
                         *search.phrase ? search.phrase : "; see cufault scenarios");
    return search.path;
}

static void print(const char *name, const char *path, void *out) {
    OWNED char *text = file_read(path, 1 << 20, NULL);
    fprintf(out, "%s\n", name);
    for (char *rest = text; rest && text_starts_with(rest, "--");)
        fprintf(out, "   %s\n", strsep(&rest, "\n") + 2);
}

void scenarios_print(FILE *out) {
    for_each(SCENARIO_FOLDER, print, out);
    fputs("\nFor --platform:\n", out);
    for_each(PLATFORM_FOLDER, print, out);
}
