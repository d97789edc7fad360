/* Asks the program's own copy of a library for its version. That is done in cufault-probe, since NVIDIA's code would
 * start a runtime of its own in the program, and cuBLAS maps half a GiB. */
#include "simulator/loader/bare.h"
#include "simulator/loader/loader.h"
#include "simulator/loader/names.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_BYTES = 32 * 1024 };

/* It is not on the caller's stack, which may be small. */
typedef struct {
    _Alignas(16) char waiter_stack[STACK_BYTES], probe_stack[STACK_BYTES];
    char folder[PATH_MAX], probe[2 * PATH_MAX], library_path[2 * PATH_MAX];
    const char *copy, *soname;
    int pipe[2];
    char answer[16];
} Question;

/* Under this name, which no sanitizer takes for a fork. */
extern int plain_clone(int (*run)(void *), void *stack, int flags, void *argument, ...) __asm__("__clone");

static int become_probe(void *argument) {
    const Question *question = argument;
    const char *const argv[] = {question->probe, "version", question->soname, question->copy, NULL};
    const char *const variables[] = {question->library_path, NULL};
    BARE_CALL(dup3, question->pipe[1], STDOUT_FILENO);
    BARE_CALL(dup3, BARE_CALL(openat, AT_FDCWD, "/dev/null", O_WRONLY), STDERR_FILENO);
    BARE_CALL(execve, question->probe, argv, variables);
    return EXIT_FAILURE;
}

/* A child that runs another program sends SIGCHLD when it ends, and the program's own wait could take it. So the probe
 * is the child of this one, which does neither. It has descriptors of its own, too. */
static int wait_for_probe(void *argument) {
    Question *question = argument;
    if (BARE_CALL(pipe2, question->pipe, 0) < 0)
        return EXIT_FAILURE;
    int probe =
        plain_clone(become_probe, question->probe_stack + STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD, question);
    BARE_CALL(close, question->pipe[1]);
    BARE_CALL(read, question->pipe[0], question->answer, sizeof question->answer - 1);
    if (probe > 0)
        BARE_CALL(wait4, probe);
    return EXIT_SUCCESS;
}

static int ask(Question *question) {
    Dl_info self;
    if (!dladdr((void *)ask, &self) || !realpath(self.dli_fname, question->folder))
        return 0;
    snprintf(question->probe, sizeof question->probe, "%.*s../cufault-probe",
             (int)(bare_file_name(question->folder) - question->folder), question->folder);
    snprintf(question->library_path, sizeof question->library_path, "LD_LIBRARY_PATH=%.*s",
             (int)(bare_file_name(question->copy) - question->copy), question->copy);
    /* The program's handlers must not run in a child that shares its memory. */
    unsigned long all = ~0UL;
    unsigned long before = 0;
    BARE_CALL(rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    int waiter = plain_clone(wait_for_probe, question->waiter_stack + STACK_BYTES, CLONE_VM | CLONE_VFORK, question);
    if (waiter > 0)
        BARE_CALL(wait4, waiter, NULL, __WCLONE);
    BARE_CALL(rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    return (int)strtol(question->answer, NULL, 10);
}

int cufault_own_version(SimulatedLibraryId library, int usual) {
    enum { NOT_ASKED = 0, NO_ANSWER = -1 };
    static _Atomic int versions[SIMULATED_LIBRARY_COUNT];
    const char *copy = names_own_copy(library);
    if (copy && versions[library] == NOT_ASKED) {
        int saved_errno = errno;
        Question *question = mmap(NULL, sizeof *question, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (question != MAP_FAILED) {
            question->copy = copy;
            question->soname = simulated_libraries[library].soname;
            int version = ask(question);
            versions[library] = version > 0 ? version : NO_ANSWER;
            munmap(question, sizeof *question);
        }
        errno = saved_errno;
    }
    return versions[library] > 0 ? versions[library] : usual;
}
