#include "tool/analysis/attempts.h"

#include "core/common/numbers.h"

uint64_t attempt_site(Trace *trace, Index *sites, int64_t stack) {
    uint64_t site = index_get(sites, (uint64_t)stack);
    if (!site) {
        Frame frame = stack_site_frame(trace_stack(trace, stack));
        index_put(sites, (uint64_t)stack, site = frame_line_hash(0, &frame) | 1);
    }
    return site;
}

uint64_t own_line_of(Trace *trace, Index *lines, int64_t stack) {
    uint64_t line = index_get(lines, (uint64_t)stack);
    if (!line) {
        const Frame *lead = stack_lead(trace_stack(trace, stack));
        index_put(lines, (uint64_t)stack, line = frame_line_hash(0, lead ? lead : &NO_FRAME) | 1);
    }
    return line;
}

uint64_t idleness_until(Idleness *thread, const TraceCall *row) {
    thread->idle_ns += saturating_subtract(row->start_ns, thread->last_end_ns);
    bool is_pause = row->call.variant->call->call_class == CLASS_SYNC && !trace_call_failed(row);
    thread->last_end_ns = row->start_ns + (is_pause ? 0 : row->duration_ns);
    return thread->idle_ns;
}
