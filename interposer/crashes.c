#include "interposer/crashes.h"

#include "core/common/heap.h"

#include <signal.h>

static Session *session;

/* A handler that the program set later may call this one, and expect the default action of it. */
static void note_crash(int number) {
    session_note_crash(session, number);
    signal(number, SIG_DFL);
    raise(number);
}

void crashes_watch(Session *watched) {
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP};
    session = watched;
    for (size_t i = 0; i < COUNT_OF(fatal); i++) {
        struct sigaction current;
        if (sigaction(fatal[i], NULL, &current) == 0 && current.sa_handler == SIG_DFL)
            sigaction(fatal[i], &(struct sigaction){.sa_handler = note_crash, .sa_flags = SA_ONSTACK}, NULL);
    }
}
