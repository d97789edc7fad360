#include "core/session/session.h"

#include <stdio.h>
#include <string.h>

const SessionMarker *session_marker(const Session *session, const char *name) {
    for (size_t i = 0; i < SESSION_MAX_MARKERS && i < session->marker_count; i++)
        if (session->markers[i].is_set && !strncmp(session->markers[i].name, name, sizeof session->markers[i].name - 1))
            return &session->markers[i];
    return NULL;
}

void session_mark(Session *session, const char *name, uint64_t ticks) {
    if (session_marker(session, name))
        return;
    uint32_t slot = session->marker_count < SESSION_MAX_MARKERS ? session->marker_count++ : SESSION_MAX_MARKERS;
    if (slot >= SESSION_MAX_MARKERS) {
        session_notice(session, "warning: a run can have %d markers, and later ones were left out",
                       SESSION_MAX_MARKERS);
        return;
    }
    snprintf(session->markers[slot].name, sizeof session->markers[slot].name, "%s", name);
    session->markers[slot].ticks = ticks;
    session->markers[slot].is_set = true;
}
