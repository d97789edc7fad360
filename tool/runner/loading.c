#include "tool/runner/loading.h"

#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/session/simulated_libraries.h"
#include "tool/runner/elf_file.h"
#include "tool/runner/environment.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_REFUSALS = 10 };

static _Noreturn void become_loader(const char *program, const Session *session, int output) {
    ElfFile self = elf_file_open("/proc/self/exe");
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    setenv("LD_TRACE_LOADED_OBJECTS", "1", true);
    setenv("LD_WARN", "1", true); /* It also looks up the symbols that the program needs to start. */
    if (elf_file_loader(&self))
        execle(elf_file_loader(&self), "ld.so", program, NULL, session ? environment_of_run(session) : environ);
    _exit(EXIT_FAILURE);
}

/* What the loader prints, in the session's run or, for NULL, without cufault. The caller frees it. */
static char *ask_loader(const char *program, const Session *session) {
    int ends[2];
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0)
        become_loader(program, session, ends[1]);
    if (pid < 0)
        return heap_copy("");
    close(ends[1]);
    char *answer = NULL;
    FILE *lines = fdopen(ends[0], "r");
    bool has_answer = lines && getdelim(&answer, &(size_t){0}, '\0', lines) > 0;
    if (lines)
        fclose(lines);
    waitpid(pid, NULL, 0);
    if (has_answer)
        return answer;
    free(answer);
    return heap_copy("");
}

void loading_visit_libraries(const char *program, LoadingListener *listen, void *context) {
    OWNED char *answer = ask_loader(program, NULL);
    for (char *rest = answer, *line; (line = strsep(&rest, "\n"));) {
        char *arrow = strstr(line, " => /");
        char *address = arrow ? strstr(arrow, " (0x") : NULL;
        if (address) {
            *address = '\0';
            listen(arrow + strlen(" => "), context);
        }
    }
}

/* The simulator's loader library does not get to run when the loader only lists. It would define what a copy of the
 * program's has, in which case the name is not undefined without cufault; and any name that is plainly NVIDIA's. */
static bool would_get_spare_symbol(const char *line, const char *name, const char *answer_without_cufault) {
    for (size_t i = 0; i < SIMULATED_LIBRARY_COUNT; i++)
        if (simulated_library_could_have(&simulated_libraries[i], name))
            return true;
    return !strstr(answer_without_cufault, line);
}

/* NULL if the line tells of no refusal. A library that is missing leaves all its symbols undefined. */
static char *refusal_in(const char *line, bool lacks_library, const char *answer_without_cufault) {
    static const char undefined[] = "undefined symbol: ";
    const char *missing = strstr(line, " => not found");
    if (missing)
        return heap_format("%.*s is not found", (int)(missing - line - 1), line + 1);
    if (strstr(line, "error while loading") || (strstr(line, "' not found (required by ") && !strstr(line, ": weak ")))
        return heap_copy(line);
    if (lacks_library || !text_starts_with(line, undefined))
        return NULL;
    const char *name = line + strlen(undefined);
    if (answer_without_cufault && would_get_spare_symbol(line, name, answer_without_cufault))
        return NULL;
    const char *user = strchrnul(name, '\t');
    return heap_format("no library has the symbol %.*s %s", (int)(user - name), name, *user ? user + 1 : "");
}

void loading_visit_refusals(const char *program, const Session *session, LoadingListener *listen, void *context) {
    OWNED char *answer = ask_loader(program, session);
    OWNED char *answer_without_cufault = session->is_simulated ? ask_loader(program, NULL) : NULL;
    bool lacks_library = strstr(answer, " => not found");
    size_t count = 0;
    for (char *rest = answer, *line; count < MOST_REFUSALS && (line = strsep(&rest, "\n"));) {
        OWNED char *refusal = refusal_in(line, lacks_library, answer_without_cufault);
        if (refusal) {
            listen(refusal, context);
            count++;
        }
    }
}
