#include "interposer/endings.h"

#include "core/common/heap.h"
#include "core/python/watch.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* endings.py */
extern const char endings_source[];

static struct {
    Session *session;
    pid_t pid; /* 0 in a fork, where another thread of the parent may have held the loader's lock. */
} watched;

static int print_library(struct dl_phdr_info *library, size_t size, void *out) {
    (void)size;
    OWNED char *path = realpath(*library->dlpi_name ? library->dlpi_name : "/proc/self/exe", NULL);
    if (path && !strstr(path, "/lib/cufault/"))
        fprintf(out, "%s\n", path);
    return 0;
}

/* Line by line, so that the lines of several processes do not run into one another. */
__attribute__((destructor)) static void note_libraries(void) {
    OWNED char *path = watched.pid == getpid() ? session_path(watched.session, SESSION_LOADED_FILES) : NULL;
    FILE *out = path ? fopen(path, "ae") : NULL;
    if (!out)
        return;
    setvbuf(out, NULL, _IOLBF, 0);
    dl_iterate_phdr(print_library, out);
    fclose(out);
}

#define PYTHON(result, name, ...) ((result(*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name))

/* On the main thread, with the GIL. These functions are the same in every version of Python. What can go
 * wrong is the program's own to hear of, such as a KeyboardInterrupt. */
static int run_in_python(void *unused) {
    enum { FILE_INPUT = 257 };
    (void)unused;
    OWNED char *loaded = session_path(watched.session, SESSION_LOADED_FILES);
    OWNED char *uncaught = session_path(watched.session, SESSION_UNCAUGHT_EXCEPTIONS);
    void *globals = PYTHON(void *, Py_BuildValue, const char *, ...)("{sysysO}", "LOADED_FILES", loaded,
                                                                     "UNCAUGHT_EXCEPTIONS", uncaught, "__builtins__",
                                                                     PYTHON(void *, PyEval_GetBuiltins, void)());
    void *result = globals ? PYTHON(void *, PyRun_StringFlags, const char *, int, void *, void *,
                                    void *)(endings_source, FILE_INPUT, globals, globals, NULL)
                           : NULL;
    watched.session->watched_pythons += result != NULL;
    PYTHON(void, Py_DecRef, void *)(result);
    PYTHON(void, Py_DecRef, void *)(globals);
    return result ? 0 : -1;
}

void endings_watch(Session *session, bool is_fork) {
    watched.session = session;
    watched.pid = is_fork ? 0 : getpid();
    note_libraries();
    python_call_soon(run_in_python);
}
