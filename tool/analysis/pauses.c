#include "tool/analysis/pauses.h"

#include "core/common/clock.h"
#include "core/common/numbers.h"

#include <sys/param.h>

uint64_t idleness_until(Idleness *thread, const TraceCall *row) {
    thread->idle_ns += saturating_subtract(row->start_ns, thread->last_end_ns);
    bool is_pause = row->call.variant->call->call_class == CLASS_SYNC && !trace_call_failed(row);
    thread->last_end_ns = row->start_ns + (is_pause ? 0 : row->duration_ns);
    return thread->idle_ns;
}

Pause pause_between(uint64_t idle_ns, const SchedulerReading *before, const SchedulerReading *after) {
    Pause pause = {.most_ns = idle_ns, .least_ns = idle_ns};
    if (!before || !after)
        return pause;
    uint64_t waited_ns = saturating_subtract(after->waited_ns, before->waited_ns);
    pause.least_ns = saturating_subtract(idle_ns, waited_ns);
    if (after->sleeps - before->sleeps == 1)
        pause.slept_ns =
            MIN(idle_ns, saturating_subtract(saturating_subtract(after->after_ns, before->before_ns), waited_ns));
    return pause;
}

/* For a thread that spins, or naps until a deadline, a wait for a core is part of the pause that it meant. */
uint64_t pause_at_most(const Pause *later, const Pause *earlier) {
    return later->slept_ns && earlier->slept_ns ? later->slept_ns : later->most_ns;
}

static bool is_clearly_shorter(const Pause *later, const Pause *earlier) {
    uint64_t pause = pause_at_most(later, earlier);
    return pause + earlier->least_ns / 4 < earlier->least_ns && pause + MILLISECOND < earlier->least_ns;
}

/* A late timer, or a hypervisor that takes the core away, lengthens a pause in a way that no reading shows. So one drop
 * counts only if it is larger than that explains; two in a row count as they are. */
bool pauses_shrink(const Pause pauses[3]) {
    enum { NOISE_NS = 25 * MILLISECOND };
    uint64_t latest = pause_at_most(&pauses[0], &pauses[1]);
    if (2 * latest < pauses[1].least_ns && latest + NOISE_NS < pauses[1].least_ns)
        return true;
    return is_clearly_shorter(&pauses[0], &pauses[1]) && is_clearly_shorter(&pauses[1], &pauses[2]);
}
