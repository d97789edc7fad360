#include "recorder/ticks.h"

#include "core/common/files.h"
#include "core/common/heap.h"

#include <string.h>

static bool kernel_trusts_tsc(void) {
#ifdef __x86_64__
    OWNED char *source = file_read("/sys/devices/system/clocksource/clocksource0/current_clocksource", 64, NULL);
    return source && !strcmp(source, "tsc\n");
#else
    return false;
#endif
}

/* Both clocks at one moment: the best of a few tries, since any of them may be interrupted. */
static void read_both(bool uses_tsc, uint64_t *ticks, uint64_t *ns) {
    uint64_t narrowest = UINT64_MAX;
    for (int attempt = 0; attempt < 5; attempt++) {
        uint64_t before = ticks_ordered(uses_tsc);
        uint64_t now = clock_ns(CLOCK_MONOTONIC);
        uint64_t width = ticks_ordered(uses_tsc) - before;
        if (width < narrowest) {
            narrowest = width;
            *ticks = before + width / 2;
            *ns = now;
        }
    }
}

void ticks_begin(Session *session) {
    session->uses_tsc = kernel_trusts_tsc();
    session->ns_per_tick = session->uses_tsc ? 0 : 1;
    read_both(session->uses_tsc, &session->origin_ticks, &session->origin_ns);
}

void ticks_calibrate(Session *session) {
    if (session->ns_per_tick > 0)
        return;
    uint64_t ticks = 0;
    uint64_t ns = 0;
    read_both(session->uses_tsc, &ticks, &ns);
    session->ns_per_tick = (double)(ns - session->origin_ns) / (double)(ticks - session->origin_ticks);
}

uint64_t ticks_to_ns(const Session *session, uint64_t ticks) {
    double ns = (double)ticks * session->ns_per_tick;
    return ns >= 0 && ns < 0x1p62 ? (uint64_t)ns : 0;
}
