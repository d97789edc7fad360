#include "core/common/text.h"
#include "core/session/session.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void session_name_not_simulated(Session *session, const char *what) {
    session_notice(session, "the simulator does not have %s, and returned NOT_SUPPORTED", what);
}

void session_say_not_simulated(Session *session, const char *what) {
    session_name_not_simulated(session, what);
    session_note_progress(session);
    for (DeadEnd *end = session->dead_ends; end < session->dead_ends + SESSION_DEAD_ENDS; end++) {
        int32_t nobody = 0;
        if (atomic_compare_exchange_strong(&end->pid, &nobody, getpid())) {
            snprintf(end->what, sizeof end->what, "%s", what);
            session->dead_end_count++;
            return;
        }
    }
}

void session_of_library_lacks(const char *what) {
    Session *session = session_of_library();
    if (session) {
        session_say_not_simulated(session, what);
        session_close(session);
    }
}

void session_forget_dead_end(Session *session) {
    pid_t self = getpid();
    for (DeadEnd *end = session->dead_ends; end < session->dead_ends + SESSION_DEAD_ENDS; end++) {
        int32_t own = self;
        if (end->pid == self && atomic_compare_exchange_strong(&end->pid, &own, 0))
            session->dead_end_count--;
    }
}

void session_note_table_request(Session *session, const char *file) {
    for (size_t i = 0; i < SESSION_TABLE_REQUESTS; i++)
        if (!strncmp(session->table_requests[i], file, sizeof *session->table_requests - 1))
            return;
    uint32_t place = session->table_request_count++;
    if (place < SESSION_TABLE_REQUESTS)
        snprintf(session->table_requests[place], sizeof *session->table_requests, "%s", file);
}

LateCall *session_take_late_call(Session *session) {
    for (LateCall *late = session->late_calls; late < session->late_calls + SESSION_LATE_CALLS; late++) {
        int32_t nobody = 0;
        if (atomic_compare_exchange_strong(&late->pid, &nobody, getpid()))
            return late;
    }
    return NULL;
}

static int parse_number(const char *text, int base, const char *endings) {
    char *end;
    long number = strtol(text, &end, base);
    return end != text && strchr(endings, *end) && number >= 0 && number < SESSION_MAX_DEVICES ? (int)number : -1;
}

int session_parse_card(const char *text) {
    return text_starts_with(text, "GPU-") ? parse_number(text + 4, 16, "-") : parse_number(text, 10, " ");
}

int session_parse_bus_id(const char *text) {
    const char *first = strchr(text, ':');
    return first ? parse_number(first == strrchr(text, ':') ? text : first + 1, 16, ":") : -1;
}
