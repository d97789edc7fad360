/* An error that a call only passes on: its origin or the possible ones, and whether the context survived. */
#include "tool/analysis/check/walk.h"

/* The process's kernel fault, which fails every later call too. */
typedef struct {
    Finding *finding;
    int result;
} KernelFault;

/* A kernel's fault comes out of any call in its context, also of one that does not wait. */
static void add_unfinished_work(const Walk *walk, Finding *finding) {
    Order *order = &walk->process->timeline.order;
    VectorClock ahead = {0};
    order_ahead_of_wait(order, walk->call, &walk->target, walk->wait.scope ? walk->wait : (Wait){.scope = KIND_CONTEXT},
                        &ahead);
    WorkId work = {0};
    for (size_t told = 0; told < MOST_DETAILS && order_find_unfinished_among(order, &ahead, work.slot, &work); told++) {
        finding_detail(finding, work.number, "possible cause: unfinished GPU work, ending with");
        work.slot++;
    }
    vector_clock_clear(&ahead);
}

static void add_origins(const Walk *walk, Finding *finding) {
    if (walk->row->remark && walk->row->remark->origin) {
        finding_detail(finding, walk->row->remark->origin, "its origin");
        return;
    }
    size_t first = finding->detail_count;
    add_unfinished_work(walk, finding);
    failures_add_recent(walk, finding);
    for (size_t i = first; i < finding->detail_count; i++)
        finding->details[i].may_be_origin = true;
}

static void add_ungranted(LedgerEntry *entry, void *context) {
    Finding *finding = context;
    const MemoryNotes *notes = ((const Resource *)as_pointer(entry->value))->notes;
    if (!(notes && notes->access_seq) && finding->detail_count < 2 * (size_t)MOST_DETAILS)
        finding_detail(finding, entry->seq, "a kernel would fault on this mapping, which was never granted access");
}

static Finding *kernel_fault(Walk *walk) {
    KernelFault *fault = PROCESS_STATE(walk);
    if (fault->finding && fault->result == walk->row->result) {
        failures_settle_context(&walk->process->failures, 0, walk->row->seq);
        return fault->finding;
    }
    Finding *finding = fault->finding = walk_find(walk, SEVERITY_ERROR, 0);
    fault->result = walk->row->result;
    if (finding->count > 1)
        return finding;
    finding->aftermath.is_sticky = true;
    finding_say(finding, "%s returned %s, which comes from earlier work on the GPU", walk->api->name,
                error_name(walk->row->result).text);
    add_origins(walk, finding);
    if (walk->thread->failures.unmet.seq)
        finding_detail(finding, walk->thread->failures.unmet.seq,
                       "a kernel may have been given the output of this failed call");
    ledger_visit(&walk->process->history.tracker.ledger, KIND_MAPPING, add_ungranted, finding);
    failures_watch_context(walk, finding);
    finding_fix(finding, "do not retry: only a new process gets a working context. Find the kernel with "
                         "CUDA_LAUNCH_BLOCKING=1, and the access with compute-sanitizer");
    return finding;
}

static Finding *deferred_error(Walk *walk) {
    Finding *finding = walk_find(walk, SEVERITY_NOTE, 0);
    if (finding->count > 1)
        return finding;
    finding_say(finding, "%s returned %s, which it only passes on: something earlier failed after it had returned",
                walk->api->name, error_name(walk->row->result).text);
    add_origins(walk, finding);
    failures_watch_context(walk, finding);
    finding_fix(finding, "take the work since the last good wait as not done: free memory, pause, and submit it again, "
                         "a bounded number of times. If that fails too, restart the process");
    return finding;
}

static Finding *explain(Walk *walk) {
    if (walk->cause.kind == CAUSE_KERNEL_FAULT)
        return kernel_fault(walk);
    if (walk->row->result == CUDA_ERROR_NOT_READY)
        return NULL;
    bool was_delivered = walk->row->remark && walk->row->remark->injection == INJECTION_DELIVERED;
    if ((was_delivered && walk->api->waits) || (api_is_meant_to_wait(walk->api) && walk->cause.kind == CAUSE_UNKNOWN))
        return deferred_error(walk);
    return NULL;
}

static void explain_ending(Walk *walk) {
    for (size_t i = 0; i < walk->findings->count; i++) {
        Finding *finding = walk->findings->items[i];
        const Aftermath *aftermath = &finding->aftermath;
        if (finding->rule != walk->active->rule)
            continue;
        failures_add_aftermath(finding);
        if (aftermath->is_fatal)
            finding->severity = SEVERITY_ERROR;
        else if (!aftermath->is_sticky && aftermath->given_up + aftermath->not_repeated > aftermath->excused)
            finding->severity = SEVERITY_WARNING;
    }
}

const CheckRule deferred_error_rule = {"deferred-error", .is_about_failure = true, .process_size = sizeof(KernelFault),
                                       .explain_failure = explain, .explain_ending = explain_ending};
