#include "tool/runner/stuck_scripts.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "injector/lua/script.h"
#include "tool/runner/tree.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In clock ticks, or 0. It is the 14th field, and the second is a name that may hold anything. */
static uint64_t user_time(const CallbackWatch *watch) {
    OWNED char *path = heap_format("/proc/%d/task/%d/stat", watch->pid, watch->tid);
    OWNED char *line = file_read(path, 4096, NULL);
    const char *at = line ? strrchr(line, ')') : NULL;
    for (int field = 2; at && field < 14; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

void stuck_scripts_look(StuckScripts *stuck, Session *session) {
    for (size_t i = 0; i < SESSION_CALLBACK_WATCHES; i++) {
        const CallbackWatch *watch = &session->callbacks[i];
        __typeof__(&stuck->seen[0]) seen = &stuck->seen[i];
        uint64_t turn = watch->turn;
        if (turn % 2 == 0 || turn != seen->turn) {
            *seen = (__typeof__(*seen)){turn, 0};
        } else if (!seen->ticks) {
            seen->ticks = user_time(watch) + 1;
        } else if (user_time(watch) > seen->ticks + SCRIPT_MOST_SECONDS * (uint64_t)sysconf(_SC_CLK_TCK)) {
            OWNED char *message = heap_format("%.*s: " SCRIPT_STUCK, (int)sizeof watch->where, watch->where);
            session_trouble(session, message);
            tree_signal(SIGKILL);
        }
    }
}
