#include "tool/build/link_line.h"

#include "core/common/text.h"
#include "tool/build/toolkit.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

typedef enum { OTHER, INPUT, LIBRARY, FOLDER, OUTPUT, RPATH } Role;

/* An option with its value, or a file. */
typedef struct {
    Role role;
    const char *value;
    size_t length; /* In words. */
} Item;

/* Those with the role OTHER are here because their value may look like an input. */
static const struct {
    const char *name;
    const char *joined; /* How it starts when its value is in the same word. */
    Role role;
} options[] = {{"-l", "-l", LIBRARY},
               {"--library", "--library=", LIBRARY},
               {"-L", "-L", FOLDER},
               {"--library-path", "--library-path=", FOLDER},
               {"-o", NULL, OUTPUT},
               {"--output", "--output=", OUTPUT},
               {"-rpath", "-rpath=", RPATH},
               {"--rpath", "--rpath=", RPATH},
               {"-R", "-R", RPATH},
               {"--exclude-libs", NULL, OTHER},
               {"-exclude-libs", NULL, OTHER},
               {"-soname", NULL, OTHER},
               {"-m", NULL, OTHER},
               {"-plugin", NULL, OTHER},
               {"-z", NULL, OTHER}};

static Item item_at(const Words *arguments, size_t at) {
    const char *word = arguments->items[at];
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (!strcmp(word, options[i].name) && at + 1 < arguments->count)
            return (Item){options[i].role, arguments->items[at + 1], 2};
        if (options[i].joined && text_starts_with(word, options[i].joined))
            return (Item){options[i].role, word + strlen(options[i].joined), 1};
    }
    return (Item){*word == '-' ? OTHER : INPUT, word, 1};
}

/* The name of the file that an input or a library stands for; -lNAME is taken to end in `suffix`. The caller frees it.
 */
static char *file_name_of(Item item, const char *suffix) {
    if (item.role == LIBRARY && *item.value == ':')
        return heap_copy(text_file_name(item.value + 1));
    if (item.role == LIBRARY)
        return heap_format("lib%s%s", item.value, suffix);
    return heap_copy(item.role == INPUT ? text_file_name(item.value) : "");
}

static bool is_static_library(Item item) {
    OWNED char *name = file_name_of(item, ".a");
    return toolkit_is_static_library(name);
}

static bool is_shared_runtime(Item item) {
    OWNED char *name = file_name_of(item, ".so");
    return toolkit_is_shared_runtime(name);
}

/* What holds for the whole line. Every -L counts for every -l, wherever it stands. */
typedef struct {
    Words folders;
    const char *output;
    bool has_static_library, has_shared_runtime, has_rpath, has_padded_rpath, is_relocatable, is_static, only_asks;
} Survey;

/* To GNU ld, -static is only -Bstatic, which a later -Bdynamic undoes. A compiler's -static is never undone. */
static void survey_switch(Survey *survey, const char *word) {
    const char *name = word + strspn(word, "-");
    if (!strcmp(name, "r") || !strcmp(name, "i") || !strcmp(name, "Ur") || !strcmp(name, "relocatable"))
        survey->is_relocatable = true;
    else if (!strcmp(name, "static"))
        survey->is_static = true;
    else if (!strcmp(name, "Bdynamic") || !strcmp(name, "dy") || !strcmp(name, "call_shared"))
        survey->is_static = false;
    else if (!strcmp(name, "version") || !strcmp(name, "help"))
        survey->only_asks = true;
}

static Survey survey_line(const Words *arguments) {
    Survey survey = {0};
    Item item;
    for (size_t at = 0; at < arguments->count; at += item.length) {
        item = item_at(arguments, at);
        if (item.role == FOLDER)
            words_add(&survey.folders, item.value);
        else if (item.role == OUTPUT)
            survey.output = item.value;
        else if (item.role == OTHER)
            survey_switch(&survey, arguments->items[at]);
        else if (item.role == INPUT && !survey.output)
            survey.output = "a.out";
        survey.has_rpath |= item.role == RPATH;
        survey.has_padded_rpath |= item.role == RPATH && *item.value && item.value[strlen(item.value) - 1] == ':';
        survey.has_static_library |= is_static_library(item);
        survey.has_shared_runtime |= is_shared_runtime(item);
    }
    return survey;
}

static char *find_twin(Item item, const Survey *survey, Problem *problem) {
    if (item.role == INPUT)
        return toolkit_shared_twin(item.value, problem);
    OWNED char *name = *item.value == ':' ? heap_copy(item.value + 1) : file_name_of(item, ".a");
    for (size_t i = 0; i < survey->folders.count; i++) {
        OWNED char *archive = heap_format("%s/%s", survey->folders.items[i], name);
        if (access(archive, F_OK) == 0)
            return toolkit_shared_twin(archive, problem);
    }
    problem_describe(problem, "%s is in none of its -L folders", name);
    return NULL;
}

/* The place may be inside -Bstatic, where a shared library is refused, or under --as-needed, where it is dropped unless
 * something before it has used it. */
static void add_shared_library(Words *changed, const char *path) {
    const char *const words[] = {"--push-state", "-Bdynamic", "--no-as-needed", path, "--pop-state"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words_add(changed, words[i]);
}

static void add_once(Words *words, const char *word) {
    for (size_t i = 0; i < words->count; i++)
        if (!strcmp(words->items[i], word))
            return;
    words_add(words, word);
}

static bool swap(Item item, const Survey *survey, Link *link, Words *rpaths) {
    OWNED char *twin = find_twin(item, survey, &link->why_left);
    if (!twin)
        return false;
    if (strchr(twin, ':'))
        return PROBLEM(&link->why_left, "the path %s has a colon, which an rpath cannot hold", twin);
    add_shared_library(&link->changed, twin);
    add_once(rpaths, dirname(twin));
    return true;
}

/* The folders of the line's own libraries that one of those folders would hide. */
static void add_folders_at_risk(const Words *arguments, const Words *toolkit_folders, Words *rpaths) {
    Item item;
    for (size_t at = 0; at < arguments->count; at += item.length) {
        item = item_at(arguments, at);
        for (size_t i = 0; item.role == INPUT && strstr(item.value, ".so") && i < toolkit_folders->count; i++) {
            OWNED char *namesake = heap_format("%s/%s", toolkit_folders->items[i], text_file_name(item.value));
            OWNED char *folder = heap_copy(item.value);
            OWNED char *real = access(namesake, F_OK) == 0 ? realpath(dirname(folder), NULL) : NULL;
            if (real)
                add_once(rpaths, real);
        }
    }
}

/* The new rpaths come last, so that the toolkit's folder hides no library of the build's own. But CMake ends its rpath
 * with colons, and cuts all of it out when it installs: unless it is the last, that leaves an empty entry, which makes
 * the loader search the current folder. */
static void add_rpaths(const Words *arguments, const Survey *survey, const Words *toolkit_folders, Words *changed) {
    Words rpaths = {0};
    Words line = {0};
    const char *run_path = getenv("LD_RUN_PATH"); /* ld reads it only where there is no -rpath. */
    if (!survey->has_rpath && run_path && *run_path)
        words_add(&rpaths, run_path);
    bool go_first = survey->has_padded_rpath;
    if (go_first)
        add_folders_at_risk(arguments, toolkit_folders, &rpaths);
    for (size_t i = 0; i < toolkit_folders->count; i++)
        add_once(&rpaths, toolkit_folders->items[i]);
    for (size_t i = 0; !go_first && i < changed->count; i++)
        words_add(&line, changed->items[i]);
    for (size_t i = 0; i < rpaths.count; i++) {
        words_add(&line, "-rpath");
        words_add(&line, rpaths.items[i]);
    }
    for (size_t i = 0; go_first && i < changed->count; i++)
        words_add(&line, changed->items[i]);
    words_free(&rpaths);
    words_free(changed);
    *changed = line;
}

static bool swap_all(const Words *arguments, const Survey *survey, Link *link) {
    Words toolkit_folders = {0};
    bool swapped = true;
    Item item;
    for (size_t at = 0; swapped && at < arguments->count; at += item.length) {
        item = item_at(arguments, at);
        if (is_static_library(item))
            swapped = swap(item, survey, link, &toolkit_folders);
        else
            for (size_t i = 0; i < item.length; i++)
                words_add(&link->changed, arguments->items[at + i]);
    }
    add_rpaths(arguments, survey, &toolkit_folders, &link->changed);
    words_free(&toolkit_folders);
    return swapped;
}

static bool can_use_shared_libraries(const Survey *survey, Problem *problem) {
    if (survey->is_relocatable)
        return PROBLEM(problem, "it is linked with -r, which takes no shared library; name the runtime only in the "
                                "final link");
    if (survey->is_static)
        return PROBLEM(problem, "it is linked with -static, which takes no shared library; build it without that flag");
    return true;
}

Link link_line_rewrite(const Words *arguments) {
    Survey survey = survey_line(arguments);
    Link link = {.output = survey.only_asks ? NULL : survey.output};
    if (!survey.has_static_library)
        link.kind = survey.has_shared_runtime ? LINK_ALREADY_SHARED : LINK_WITHOUT_RUNTIME;
    else if (can_use_shared_libraries(&survey, &link.why_left) && swap_all(arguments, &survey, &link))
        link.kind = LINK_CHANGED;
    else
        link.kind = LINK_LEFT_STATIC;
    words_free(&survey.folders);
    return link;
}
