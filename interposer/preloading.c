/* The interposer's part in tool/sweep/preload.py. */
#include "core/api/entry.h"
#include "core/common/heap.h"
#include "core/common/namespaces.h"
#include "interposer/python_api.h"
#include "interposer/real_driver.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    ElfW(Addr) base;
    const ElfW(Dyn) * dynamic;
} Loaded;

typedef struct {
    Loaded *all; /* In the order of loading. */
    size_t count;
} Libraries;

/* Which of those the modules have brought. */
static size_t first_preloaded, after_preloaded;

static int add_library(struct dl_phdr_info *library, size_t size, void *context) {
    Libraries *libraries = context;
    Loaded *loaded = &APPEND(libraries->all, libraries->count);
    (void)size;
    *loaded = (Loaded){.base = library->dlpi_addr};
    for (size_t i = 0; i < library->dlpi_phnum; i++)
        if (library->dlpi_phdr[i].p_type == PT_DYNAMIC)
            loaded->dynamic = (const ElfW(Dyn) *)(library->dlpi_addr + library->dlpi_phdr[i].p_vaddr);
    return 0;
}

static Libraries list_libraries(void) {
    Libraries libraries = {0};
    dl_iterate_phdr(add_library, &libraries);
    return libraries;
}

static size_t count_libraries(void) {
    Libraries libraries = list_libraries();
    free(libraries.all);
    return libraries.count;
}

static void run_destructors(const Loaded *library) {
    void (**destructors)(void) = NULL;
    size_t count = 0;
    for (const ElfW(Dyn) *entry = library->dynamic; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_FINI_ARRAY)
            destructors = (void (**)(void))(library->base + entry->d_un.d_ptr);
        if (entry->d_tag == DT_FINI_ARRAYSZ)
            count = entry->d_un.d_val / sizeof *destructors;
    }
    while (destructors && count)
        destructors[--count]();
}

/* PyTorch takes longer to unregister its operators than most cases run. So exit stops where it gets to the handlers of
 * the preloaded modules. Every other library ends as usual, since coverage counts and cufault's notes depend on that.
 */
static void exit_early(int status, void *unused) {
    Libraries libraries = list_libraries();
    (void)unused;
    for (size_t i = after_preloaded; i < libraries.count; i++)
        run_destructors(&libraries.all[i]);
    for (size_t i = 0; i < first_preloaded && i < libraries.count; i++)
        run_destructors(&libraries.all[i]);
    fflush(NULL);
    _exit(status);
}

/* Modules that are left standing would be reported as leaks, by nanobind for one. These two run around the functions
 * that the preloaded modules have given to Py_AtExit. */
static int standard_error = -1;

static void mute_errors(void) {
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    fflush(stderr);
    standard_error = dup(STDERR_FILENO);
    dup2(nowhere, STDERR_FILENO);
    close(nowhere);
}

static void unmute_errors(void) {
    dup2(standard_error, STDERR_FILENO);
}

API_EXPORT void cufault_begin_preloading(void) {
    PYTHON(int, Py_AtExit, void (*)(void))(unmute_errors);
    first_preloaded = count_libraries();
}

/* In a fork that is to be a case. */
API_EXPORT int cufault_go_over(const char *folder, int user_namespace, int mount_namespace) {
    Session *session = real_driver()->session;
    OWNED char *working_folder = getcwd(NULL, 0);
    if (!session || !session->is_for_preloading || !working_folder ||
        !namespaces_enter((Namespaces){user_namespace, mount_namespace}, working_folder) ||
        !session_go_over(session, folder))
        return false;
    session->forked_pid = getpid();
    after_preloaded = count_libraries();
    PYTHON(int, Py_AtExit, void (*)(void))(mute_errors);
    return on_exit(exit_early, NULL) == 0;
}
