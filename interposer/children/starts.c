/* libcufault-children.so keeps a child in the run, though its parent gives it an environment of its own. The C
 * library's ways to start a program call one another directly, so each has to be taken over. */
#include "interposer/children/environment.h"

#include <alloca.h>
#include <dlfcn.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

/* The functions that these are in front of. */
#define EACH_NEXT(X) X(execve) X(execvpe) X(execveat) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen)
#define DECLARE(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
#define FIND(name) next.name = dlsym(RTLD_NEXT, #name);

static struct { EACH_NEXT(DECLARE) } next;

/* Early, because dlsym takes a lock that the child of a fork may never get. Another constructor may come first. */
__attribute__((constructor)) static void find_next(void) {
    if (!next.popen) {
        EACH_NEXT(FIND)
    }
}

/* A macro, since the new environment is on the caller's stack. */
#define RESTORE(variables)                                                                                             \
    do {                                                                                                               \
        RestoreRoom room = run_environment_room(variables);                                                            \
        find_next();                                                                                                   \
        if (room.bytes) {                                                                                              \
            char **restored = alloca(room.pointers * sizeof *restored);                                                \
            run_environment_restore(variables, restored, alloca(room.bytes));                                          \
            (variables) = restored;                                                                                    \
        }                                                                                                              \
    } while (0)

/* The C library's headers name their parameters with leading underscores. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORT int execve(const char *path, char *const *argv, char *const *variables) {
    RESTORE(variables);
    return next.execve(path, argv, variables);
}

EXPORT int execvpe(const char *file, char *const *argv, char *const *variables) {
    RESTORE(variables);
    return next.execvpe(file, argv, variables);
}

EXPORT int execveat(int folder, const char *path, char *const *argv, char *const *variables, int flags) {
    RESTORE(variables);
    return next.execveat(folder, path, argv, variables, flags);
}

EXPORT int fexecve(int file, char *const *argv, char *const *variables) {
    RESTORE(variables);
    return next.fexecve(file, argv, variables);
}

EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                       const posix_spawnattr_t *attributes, char *const *argv, char *const *variables) {
    RESTORE(variables);
    return next.posix_spawn(pid, path, actions, attributes, argv, variables);
}

EXPORT int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes, char *const *argv, char *const *variables) {
    RESTORE(variables);
    return next.posix_spawnp(pid, file, actions, attributes, argv, variables);
}

EXPORT int execv(const char *path, char *const *argv) {
    return execve(path, argv, environ);
}

EXPORT int execvp(const char *file, char *const *argv) {
    return execvpe(file, argv, environ);
}

static int exec_list(__typeof__(execve) *exec, const char *file, const char *first, va_list rest, bool has_variables) {
    size_t count = 1;
    va_list counted;
    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char **argv = alloca(count * sizeof *argv);
    argv[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        argv[i] = va_arg(rest, char *);
    return exec(file, argv, has_variables ? va_arg(rest, char **) : environ);
}

#define EXEC_LIST(name, exec, has_variables)                                                                           \
    EXPORT int name(const char *file, const char *first, ...) {                                                        \
        va_list rest;                                                                                                  \
        va_start(rest, first);                                                                                         \
        int result = exec_list(exec, file, first, rest, has_variables);                                                \
        va_end(rest);                                                                                                  \
        return result;                                                                                                 \
    }

EXEC_LIST(execl, execve, false)
EXEC_LIST(execlp, execvpe, false)
EXEC_LIST(execle, execve, true)

/* These two take no environment, so a process that has cleared its own gets the variables back for good. */
static void restore_own_environment(void) {
    RestoreRoom room = run_environment_room(environ);
    char **restored = room.bytes ? malloc(room.pointers * sizeof *restored + room.bytes) : NULL;
    find_next();
    if (restored) {
        run_environment_restore(environ, restored, (char *)(restored + room.pointers));
        environ = restored;
    }
}

EXPORT int system(const char *command) {
    restore_own_environment();
    return next.system(command);
}

EXPORT FILE *popen(const char *command, const char *mode) {
    restore_own_environment();
    return next.popen(command, mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
