#include "tool/sweep/suite.h"

#include "core/common/clock.h"
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t count_words(char *const *words) {
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

/* It borrows the words. `left_out` has a flag for each, or is NULL. */
static char **command_with(char *const *argv, const bool *left_out, char *const *more) {
    char **words = NULL;
    size_t count = 0;
    for (size_t i = 0; argv[i]; i++)
        if (!left_out || !left_out[i])
            APPEND(words, count) = argv[i];
    do
        APPEND(words, count) = *more;
    while (*more++);
    return words;
}

/* Takes over both texts. `option` may be NULL. */
static void add_test(Suite *suite, char *name, char *selector, char *option, char *const *argv, const bool *left_out) {
    SuiteTest test = {
        .name = name, .selector = selector, .argv = command_with(argv, left_out, (char *[]){selector, option, NULL})};
    APPEND(suite->tests, suite->count) = test;
}

/* What the command prints with more arguments, or NULL if the user has stopped it. */
static char *ask(const SweepSettings *settings, const Trial *clean, const bool *left_out, char *const *more) {
    enum { LIMIT_SECONDS = 5 };
    OWNED char **argv = command_with(settings->argv, left_out, more);
    int answer = memfd_create("tests", MFD_CLOEXEC);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    RunOptions options = {.machine = settings->run.machine,
                          .folder = settings->run.folder,
                          .is_quiet = true,
                          .supervision = {nothing, answer, nothing, .ends_tree = true,
                                          .time_limit_ns = 2 * clean->duration_ns + LIMIT_SECONDS * (uint64_t)SECOND}};
    Run run;
    if (run_begin(&run, &options, &(Problem){0}))
        run_execute(&run, argv);
    OWNED char *path = heap_format("/proc/self/fd/%d", answer);
    OWNED char *text = file_read(path, GiB, NULL);
    bool was_interrupted = run.end.was_interrupted;
    run_end(&run);
    close(answer);
    close(nothing);
    return was_interrupted ? NULL : heap_copy(text ? text : "");
}

/*     Pool.
 *       Grows
 *     Sizes/Pool.  # TypeParam = int
 *       Fits/0  # GetParam() = 4 */
static void read_googletest_list(Suite *suite, char *list, char *const *argv) {
    const char *group = "";
    for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
        bool is_test = text_starts_with(line, "  ");
        char *word = line + strspn(line, " ");
        word[strcspn(word, " ")] = '\0';
        if (!is_test)
            group = *word && word[strlen(word) - 1] == '.' ? word : "";
        else if (*group && *word)
            add_test(suite, heap_format("%s%s", group, word), heap_format("--gtest_filter=%s%s", group, word), NULL,
                     argv, NULL);
    }
}

/* A main that sets its own filter cannot be given one. */
static bool list_googletest(Suite *suite, const SweepSettings *settings, const Trial *clean) {
    Suite selected = {0};
    OWNED char *list = ask(settings, clean, NULL, (char *[]){"--gtest_list_tests", NULL});
    OWNED char *of_none =
        list ? ask(settings, clean, NULL, (char *[]){"--gtest_list_tests", "--gtest_filter=-*", NULL}) : NULL;
    read_googletest_list(&selected, of_none, settings->argv);
    if (!selected.count)
        read_googletest_list(suite, list, settings->argv);
    suite_free(&selected);
    return of_none;
}

/* No escape helps a name that begins with "exclude:". */
static char *catch2_selector(const char *name) {
    TextBuffer buffer;
    FILE *out = text_buffer_begin(&buffer);
    if (text_starts_with(name, "exclude:")) {
        fputc('*', out);
        name++;
    }
    for (const char *at = name; *at; at++)
        fprintf(out, strchr("\\,[]*~\"", *at) || (at == name && strchr("-/", *at)) ? "\\%c" : "%c", *at);
    return text_buffer_end(&buffer);
}

/* `options` has a space on each side of each. */
static bool is_among(const char *word, const char *options) {
    OWNED char *key = heap_format(" %.*s ", (int)strcspn(word, "="), word);
    return strstr(options, key);
}

/* Marks those options with their values. */
static void leave_out_options(char *const *argv, size_t first, bool *left_out, const char *options) {
    for (size_t i = first; argv[i]; i++) {
        if (!is_among(argv[i], options))
            continue;
        left_out[i] = true;
        if (!strchr(argv[i], '=') && argv[i + 1])
            left_out[++i] = true;
    }
}

/* Catch2 would join a test's name only to the last of their alternatives. An option that is not known may take a value.
 */
static void leave_out_catch2_specs(char *const *argv, size_t first, bool *left_out) {
    static const char flags[] = " -s --success -b --break -e --nothrow -i --invisibles -a --abort -# "
                                "--filenames-as-tags --skip-benchmarks --allow-running-no-tests ";
    leave_out_options(argv, first, left_out, " -f --input-file --shard-count --shard-index ");
    for (size_t i = first; argv[i]; i++)
        left_out[i] |=
            *argv[i] != '-' && (*argv[i - 1] != '-' || strchr(argv[i - 1], '=') || is_among(argv[i - 1], flags));
}

/* Version 3 refuses the option of version 2. Both put a name that begins with '#' in quotes. */
static bool list_catch2(Suite *suite, const SweepSettings *settings, const Trial *clean, size_t first_argument) {
    char *const *argv = settings->argv;
    OWNED bool *of_reports = heap_zeroed(count_words(argv));
    OWNED bool *of_selection = heap_zeroed(count_words(argv));
    leave_out_options(argv, first_argument, of_reports,
                      " -r --reporter -o --out -v --verbosity --shard-count --shard-index ");
    leave_out_catch2_specs(argv, first_argument, of_selection);
    OWNED char *list = ask(settings, clean, of_reports, (char *[]){"--list-test-names-only", NULL});
    if (list && !*list) {
        free(list);
        list = ask(settings, clean, of_reports, (char *[]){"--list-tests", "--verbosity", "quiet", NULL});
    }
    for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
        if (text_starts_with(line, "\"#")) {
            line[strlen(line) - 1] = '\0';
            line++;
        }
        if (*line)
            add_test(suite, heap_copy(line), catch2_selector(line), NULL, argv, of_selection);
    }
    return list;
}

/* pytest would keep the output of a test that passes to itself, and a sanitizer's report with it. */
#define SHOWS_ALL_OUTPUT "-rfEP"

/* A path can also be the value of an option, as in "tests --cov tests". */
static void leave_out_path(char *const *argv, size_t first, bool *left_out, const char *path) {
    size_t found = 0;
    for (size_t i = first; argv[i]; i++)
        if (!left_out[i] && !strcmp(argv[i], path) && (!found || *argv[found - 1] == '-'))
            found = i;
    left_out[found] = found;
}

static void list_pytest(Suite *suite, char *const *argv, const Notes *notes) {
    const Note *arguments = notes_find(notes, "pytest");
    const Note *paths = notes_find(notes, "pytest-paths");
    size_t length = count_words(argv);
    if (!paths || arguments->count > length)
        return;
    size_t first = length - (arguments->count - 1);
    const char *runner = text_file_name(argv[first - 1]);
    bool is_direct = strstr(runner, "pytest") || strstr(runner, "py.test");
    OWNED bool *left_out = heap_zeroed(length);
    for (size_t i = 1; i < arguments->count; i++)
        is_direct &= !strcmp(argv[first + i - 1], note_text(arguments, i));
    for (size_t i = 1; i < paths->count; i++)
        leave_out_path(argv, first, left_out, note_text(paths, i));
    FOR_EACH_NOTE (note, notes)
        if (is_direct && note_is(note, "test"))
            add_test(suite, heap_copy(note_text(note, 1)), heap_copy(note_text(note, 1)), SHOWS_ALL_OUTPUT, argv,
                     left_out);
}

/* If it is the command's last words, and so gets any that are added: where its arguments begin. Otherwise 0. */
static size_t find_first_argument(const char *of_process, char *const *argv) {
    for (size_t i = 0; argv[i]; i++) {
        OWNED char *rest = text_shell_command(argv + i);
        if (!strcmp(rest, of_process))
            return i + 1;
    }
    return 0;
}

/* For tests that leave all calls to other threads, or are stripped. */
static SuiteKind kind_in_summary(const char *output) {
    if (strstr(output, "\n[  PASSED  ] "))
        return SUITE_GOOGLETEST;
    return strstr(output, "All tests passed (") ? SUITE_CATCH2 : NO_SUITE;
}

static SuiteKind find_native_suite(const Trial *clean, Trace *trace, char *const *argv, size_t *first_argument) {
    unsigned roles = 0;
    int64_t caller = 0;
    trace_seek(trace, 0);
    for (TraceCall row; !roles && trace_next_call(trace, &row);) {
        roles = trace_place(trace, row.stack)->roles & ROLES_OF_RUNNING_TESTS;
        caller = row.thread;
    }
    TraceThread thread;
    TraceProcess process;
    if (trace_thread(trace, caller, &thread) && trace_process(trace, thread.process, &process))
        *first_argument = find_first_argument(process.command, argv);
    if (!roles) /* A script's output may have the summary of other tests. */
        return *first_argument ? kind_in_summary(clean->output) : NO_SUITE;
    return roles & ROLE_RUNS_GOOGLETEST ? SUITE_GOOGLETEST : SUITE_CATCH2;
}

static int by_name(const void *a, const void *b) {
    return strverscmp(((const SuiteTest *)a)->name, ((const SuiteTest *)b)->name);
}

/* Catch2 3 and pytest's plugins shuffle them, and every shard needs the same order. */
static void number_tests(Suite *suite) {
    if (suite->tests && suite->kind != SUITE_GOOGLETEST)
        qsort(suite->tests, suite->count, sizeof *suite->tests, by_name);
    for (size_t i = 0; suite->tests && i < suite->count; i++)
        suite->tests[i].number = i + 1;
}

/* A card is for the whole suite, and so are recorded results. A server's status is not the tests'. */
int suite_find(Suite *suite, const SweepSettings *settings, const Trial *clean, Trace *trace) {
    size_t first_argument = 0;
    bool is_answered = true;
    if (settings->sweeps_memory || settings->run.supervision.drive)
        return 0;
    suite->kind = notes_find(&clean->notes, "pytest")
                      ? SUITE_PYTEST
                      : find_native_suite(clean, trace, settings->argv, &first_argument);
    if (settings->run.machine->recording.block)
        return 0;
    if (suite->kind == SUITE_PYTEST)
        list_pytest(suite, settings->argv, &clean->notes);
    else if (suite->kind == SUITE_GOOGLETEST && first_argument)
        is_answered = list_googletest(suite, settings, clean);
    else if (suite->kind == SUITE_CATCH2 && first_argument)
        is_answered = list_catch2(suite, settings, clean, first_argument);
    number_tests(suite);
    return is_answered ? 0 : STATUS_INTERRUPTED;
}

void suite_free(Suite *suite) {
    for (SuiteTest *test = suite->tests; test && test < suite->tests + suite->count; test++) {
        if (test->alone)
            clean_run_free(test->alone);
        void *owned[] = {test->name, test->selector, test->argv, test->alone};
        for (size_t i = 0; i < COUNT_OF(owned); i++)
            free(owned[i]);
    }
    free(suite->tests);
}
