#include "tool/sweep/preload.h"

#include "core/common/clock.h"
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "tool/runner/child.h"
#include "tool/runner/environment.h"
#include "tool/runner/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    char **words;
    size_t count;
} Words;

static void add_words(Words *list, char *const *words) {
    for (; *words; words++)
        APPEND(list->words, list->count) = *words;
}

static char **ended(Words *list) {
    APPEND(list->words, list->count) = NULL;
    return list->words;
}

static bool is_python(const char *word) {
    return text_starts_with(text_file_name(word), "python");
}

/* Any other command in front would run once, and not for each case. */
static char *const *skip_env(char *const *word, Words *kept) {
    if (strcmp(text_file_name(*word), "env") != 0)
        return word;
    do
        APPEND(kept->words, kept->count) = *word++;
    while (*word && **word != '-' && strchr(*word, '='));
    return word;
}

static char *const *skip_python(char *const *word, Words *kept) {
    APPEND(kept->words, kept->count) = *word++;
    while (*word && **word == '-' && (*word)[1] && strcmp(*word, "-m") != 0 && strcmp(*word, "-c") != 0) {
        bool has_value = !strcmp(*word, "-X") || !strcmp(*word, "-W");
        if (!strchr("XW", (*word)[1]) && strpbrk(*word, "mc"))
            return NULL;
        APPEND(kept->words, kept->count) = *word++;
        if (has_value && *word)
            APPEND(kept->words, kept->count) = *word++;
    }
    return *word && strcmp(*word, "-") != 0 ? word : NULL;
}

/* As pytest's and coverage's commands are. */
static bool read_first_line(Preload *preload, const char *name, Words *interpreter) {
    Problem ignored;
    int status;
    char line[512] = "";
    preload->script = program_find(name, &status, &ignored);
    FILE *file = preload->script ? fopen(preload->script, "re") : NULL;
    bool is_script = file && fgets(line, sizeof line, file) && text_starts_with(line, "#!");
    if (file)
        fclose(file);
    bool has_python = false;
    char *rest = preload->first_line = heap_copy(is_script ? line + strlen("#!") : "");
    for (char *word; (word = strsep(&rest, " \t\n"));) {
        has_python |= is_python(word);
        if (*word)
            APPEND(interpreter->words, interpreter->count) = word;
    }
    return has_python;
}

bool preload_parse(Preload *preload, char *const *argv, Problem *problem) {
    Words interpreter = {0};
    Words program = {0};
    char *const *rest = skip_env(argv, &interpreter);
    if (*rest && is_python(*rest)) {
        rest = skip_python(rest, &interpreter);
    } else if (*rest && read_first_line(preload, *rest, &interpreter)) {
        APPEND(program.words, program.count) = preload->script;
        rest++;
    } else {
        rest = NULL;
    }
    if (rest)
        add_words(&program, rest);
    preload->interpreter = ended(&interpreter);
    preload->program = rest ? ended(&program) : NULL;
    return rest ||
           PROBLEM(problem, "--preload needs a command that starts Python itself: python SCRIPT, python -m MODULE, "
                            "python -c CODE or a script with Python in its first line, with at most env in front");
}

/* It is made an orphan, since the end of the clean run is the end of every process below this one. Returns its group.
 */
static pid_t start_server(const Preload *preload, char *const *arguments, const char *log, int channel) {
    OWNED char **variables = environment_of_run(preload->run.session);
    Words command = {0};
    add_words(&command, preload->interpreter);
    add_words(&command, arguments);
    add_words(&command, preload->program);
    OWNED char **argv = ended(&command);
    pid_t pid = fork();
    if (pid > 0)
        waitpid(pid, NULL, 0);
    if (pid != 0)
        return pid;
    setpgid(0, 0);
    if (fork() != 0)
        _exit(0);
    int output = open(log, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    signals_restore_for_child();
    child_redirect(channel, output, output);
    if (overlay_enter(&preload->run.overlay))
        execvpe(preload->interpreter[0], argv, variables); // NOLINT(clang-analyzer-core.NonNullParamChecker)
    dprintf(output, "cannot run %s: %s\n", preload->interpreter[0], strerror(errno));
    _exit(STATUS_CANNOT_RUN);
}

static char *steps_for(const char *modules) {
    TextBuffer buffer;
    FILE *out = text_buffer_begin(&buffer);
    OWNED char *names = heap_copy(modules);
    for (char *rest = names, *name; (name = strsep(&rest, ","));)
        fprintf(out, "named\x1f%s\x1f\x1e", name);
    return text_buffer_end(&buffer);
}

/* The server sends two flags when it is ready, for its kinds of threads. Otherwise its last line says why not. */
int preload_finish(Preload *preload, const char *modules, Problem *problem) {
    OWNED char *steps = modules ? steps_for(modules) : NULL;
    OWNED char *log = session_path(preload->run.session, "output");
    if (steps)
        session_append(preload->run.session, SESSION_STEPS, steps);
    send(preload->lifeline, "", 1, MSG_NOSIGNAL);
    char flags[2] = {0};
    ssize_t received;
    while ((received = recv(preload->lifeline, flags, sizeof flags, MSG_DONTWAIT)) < 0 && errno == EAGAIN)
        if (signals_wait(&(SignalRelay){0}, 0, 10 * (long)MILLISECOND))
            return STATUS_INTERRUPTED;
    preload->has_python_threads = flags[0];
    preload->has_threads = flags[1];
    if (received > 0)
        return 0;
    OWNED char *said = file_read(log, MiB, NULL);
    OWNED char *last = text_last_line(said ? said : "");
    problem_describe(problem, "%s%.700s", preload->is_asked_for ? "--preload: " : "the program cannot start: ", last);
    return STATUS_TROUBLE;
}

bool preload_prepare(Preload *preload, const SweepSettings *settings, Problem *problem) {
    static const CollectorOptions only_for_hooking;
    RunOptions options = {.machine = settings->run.machine,
                          .trace = &only_for_hooking,
                          .own_globs = settings->run.own_globs,
                          .folder = settings->run.folder};
    if (!run_begin(&preload->run, &options, problem))
        return false;
    run_use_adapters(&preload->run);
    OWNED char *opening = heap_format("sweep\x1f%d\x1f\x1e", getpid());
    session_append(preload->run.session, SESSION_STEPS, opening);
    preload->steps = session_path(preload->run.session, SESSION_STEPS);
    return true;
}

bool preload_start(Preload *preload, Problem *problem) {
    int channel[2];
    preload->run.session->is_for_preloading = true;
    preload->helper = installed_path("preload.py");
    preload->proxy_script = installed_path("proxy.py");
    char *folder = preload->run.session->folder;
    OWNED char *log = session_path(preload->run.session, "output");
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0 ||
        (preload->server = start_server(preload, (char *[]){preload->helper, folder, NULL}, log, channel[1])) < 0) {
        return PROBLEM(problem, "cannot start a process: %s", strerror(errno));
    }
    close(channel[1]);
    preload->lifeline = channel[0];
    Words proxy = {0};
    add_words(&proxy, preload->interpreter);
    add_words(&proxy, (char *[]){"-S", preload->proxy_script, folder, NULL});
    preload->proxy = ended(&proxy);
    return true;
}

bool preload_has_gone(const Preload *preload) {
    char byte;
    ssize_t received = recv(preload->lifeline, &byte, 1, MSG_DONTWAIT);
    return !received || (received < 0 && errno == ECONNRESET);
}

void preload_end(Preload *preload) {
    if (preload->server > 0) {
        if (!preload_has_gone(preload))
            kill(-preload->server, SIGKILL);
        /* Until it has gone, it may write in its folder. */
        while (poll(&(struct pollfd){preload->lifeline, POLLIN, 0}, 1, 1000) > 0 && !preload_has_gone(preload)) {
        }
        close(preload->lifeline);
    }
    if (preload->run.session)
        run_end(&preload->run);
    void *owned[] = {preload->interpreter, preload->program, preload->first_line,   preload->script,
                     preload->helper,      preload->proxy,   preload->proxy_script, preload->steps};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
}
