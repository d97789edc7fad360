#include "tool/runner/server.h"

#include "core/common/clock.h"
#include "recorder/ticks.h"
#include "tool/runner/child.h"
#include "tool/runner/signals.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RETRY_NS = 40 * MILLISECOND, PATIENCE_SECONDS = 30 };

static pid_t start_command(const char *command, const Supervision *supervision, bool is_silent) {
    pid_t pid = fork();
    if (pid != 0)
        return MAX(pid, 0);
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    signals_restore_for_child();
    child_redirect(nowhere, is_silent ? nowhere : supervision->output, is_silent ? nowhere : supervision->errors);
    if (supervision->ends_tree)
        setpgid(0, 0);
    if (overlay_enter(supervision->overlay))
        execl("/bin/sh", "sh", "-c", command, NULL);
    _exit(STATUS_NOT_FOUND);
}

static void await_readiness(Server *server) {
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    if (!server->started_ns)
        server->started_ns = now;
    if (!server->helper && now >= server->next_try_ns)
        server->helper = start_command(server->supervision->ready, server->supervision, true);
    if (!server->said_waiting && now - server->started_ns > PATIENCE_SECONDS * (uint64_t)SECOND) {
        say("still waiting for this to succeed, which last ended with status %d: %s", server->status,
            server->supervision->ready);
        server->said_waiting = true;
    }
}

/* The command's output is not shown, since it is meant to fail at first. */
static void note_unreadiness(Server *server, int status) {
    if (status != server->status && (status == STATUS_NOT_FOUND || status == STATUS_CANNOT_RUN))
        say("warning: the shell cannot find or run a command in --ready (status %d): %s", status,
            server->supervision->ready);
    server->status = status;
}

void server_advance(Server *server) {
    int status;
    if (server->helper && waitpid(server->helper, &status, WNOHANG) > 0) {
        server->helper = 0;
        server->next_try_ns = clock_ns(CLOCK_MONOTONIC) + RETRY_NS;
        if (server->stage == SERVER_DRIVEN) {
            server->status = child_status(status);
            server->stage = SERVER_DONE;
        } else if (!status) {
            server->status = 0;
            session_mark(server->session, SESSION_READY_MARKER, ticks_ordered(server->session->uses_tsc));
            server->stage = SERVER_READY;
        } else {
            note_unreadiness(server, child_status(status));
        }
    }
    if (server->stage == SERVER_STARTING)
        await_readiness(server);
    if (server->stage == SERVER_READY && server->supervision->drive &&
        (server->helper = start_command(server->supervision->drive, server->supervision, false)))
        server->stage = SERVER_DRIVEN;
}
