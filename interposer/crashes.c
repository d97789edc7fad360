#include "interposer/crashes.h"

#include "core/api/entry.h"
#include "core/common/heap.h"
#include "interposer/children/ends.h"
#include "interposer/real_driver.h"

#include <signal.h>
#include <unistd.h>

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP};

/* NULL unless the program has a sanitizer. */
extern void set_death_callback(void (*callback)(void)) __asm__("__sanitizer_set_death_callback")
    __attribute__((weak, visibility("default")));

/* A handler that the program set later may call this one, and expect the default action of it. */
static void note_crash(int number) {
    session_note_crash(real_driver()->session, number);
    signal(number, SIG_DFL);
    raise(number);
}

void crashes_watch(void) {
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        struct sigaction current, watching = {.sa_handler = note_crash, .sa_flags = SA_ONSTACK};
        if (sigaction(fatal_signals[i], NULL, &current) == 0 && current.sa_handler == SIG_DFL)
            sigaction(fatal_signals[i], &watching, NULL);
    }
}

API_EXPORT void cufault_child_was_killed(int pid, int signal) {
    Session *session = real_driver()->session;
    for (size_t i = 0; session && session->watches_crashes && i < COUNT_OF(fatal_signals); i++)
        if (fatal_signals[i] == signal)
            session_note_killed_child(session, pid, signal);
}

static void note_sanitizer_kill(void) {
    Session *session = real_driver()->session;
    session->sanitized_pid = (uint32_t)getpid();
    session->sanitizer_kills++;
}

/* Before main, so that a callback of the program's own takes its place, and not the other way round. */
__attribute__((constructor)) static void watch_sanitizer(void) {
    if (set_death_callback && real_driver()->session)
        set_death_callback(note_sanitizer_kill);
}
