/* The host touched managed memory while the GPU was busy: by the guard's account, or from a crash on a GPU that has
 * the restriction itself. */
#include "tool/analysis/check/walk.h"

#include <signal.h>

typedef struct {
    uint64_t last_allocation;
    uint64_t works_seen, work_seq; /* Of the work that the guard names. */
} Managed;

#define FIX                                                                                                            \
    "wait for the GPU before the host touches managed memory, in every thread; or attach the memory to the host or "   \
    "to one stream; or use pinned memory"

static void follow(Walk *walk) {
    Process *process = walk->process;
    Managed *managed = PROCESS_STATE(walk);
    const Facts *facts = walk_facts(walk);
    if (walk->api->id == API_cuMemAllocManaged && arg_flags(walk->call) == CU_MEM_ATTACH_GLOBAL && walk->row->finished)
        managed->last_allocation = walk->row->seq;
    if (walk->api->work && process->has_managed_fault &&
        !strcmp(walk->api->name, facts_text(facts, FACT_MANAGED_WORK)) &&
        (uint64_t)walk->thread->walked.number == facts_number(facts, FACT_MANAGED_WORK_THREAD) &&
        ++managed->works_seen <= facts_number(facts, FACT_MANAGED_WORK_OCCURRENCE)) /* Some may have been dropped. */
        managed->work_seq = walk->row->seq;
}

static Finding *find_at(Walk *walk, uint64_t seq) {
    TraceCall row = {0};
    trace_seek(walk->trace, seq);
    trace_next_call(walk->trace, &row);
    return walk_find_at(walk, SEVERITY_ERROR, row.seq, row.stack, 0);
}

static void report_guarded(Walk *walk) {
    const Process *process = walk->process;
    Managed *managed = PROCESS_STATE(walk);
    const Facts *facts = walk_facts(walk);
    uint64_t address = facts_number(facts, FACT_MANAGED_ADDRESS);
    const Resource *memory = history_live_at(&process->history, address);
    Finding *finding = find_at(walk, managed->work_seq);
    finding_say(
        finding,
        "the host touched managed memory at %#" PRIx64
        " before anything had waited for %s; that faults where concurrentManagedAccess is 0, as on WSL2 and Jetson",
        address, facts_text(facts, FACT_MANAGED_WORK));
    OWNED char *stack = heap_copy(facts_text(facts, FACT_MANAGED_ACCESS_STACK));
    char *rest = *stack ? stack : NULL;
    for (int depth = 0; rest && depth < MOST_DETAILS; depth++)
        finding_detail(finding, 0, "%s %s", depth ? "  from" : "touched in", strsep(&rest, "\n"));
    finding_detail(finding, memory ? memory->entry.seq : 0, "%" PRIu64 " bytes into an allocation of %s",
                   address - facts_number(facts, FACT_MANAGED_BASE),
                   size_rounded(facts_number(facts, FACT_MANAGED_SIZE)).text);
    finding_fix(finding, FIX);
}

static void report_suspected(Walk *walk) {
    Process *process = walk->process;
    Managed *managed = PROCESS_STATE(walk);
    uint64_t signal = process->walked.run->signal;
    WorkId work;
    bool is_busy = order_find_unfinished(&process->timeline.order, &work);
    bool is_guarded = facts_number(walk_facts(walk), FACT_MANAGED_GUARD);
    bool is_restricted =
        is_guarded || !strcmp(facts_of_gpu(walk_facts(walk), 0, "CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS"), "0");
    bool is_anothers = facts_number(walk_facts(walk), FACT_MANAGED_ADDRESS);
    if ((signal != SIGSEGV && signal != SIGBUS) || !is_busy || !managed->last_allocation || !is_restricted ||
        is_anothers)
        return;
    Finding *finding = find_at(walk, work.number);
    finding_say(finding, "the program crashed before anything had waited for this work; it has managed memory, and "
                         "concurrentManagedAccess is 0 here, so most likely the host touched that");
    finding_detail(finding, managed->last_allocation, "managed memory was last allocated");
    finding_detail(
        finding, 0, "%s",
        is_guarded
            ? "the guard did not see the access: either the crash is another, or its thread blocks or handles SIGSEGV"
            : "cufault check --platform wsl2 -- CMD names the access, on the simulator or under native Linux");
    finding_fix(finding, FIX);
}

static void finish_process(Walk *walk) {
    if (walk->process->has_managed_fault)
        report_guarded(walk);
    else
        report_suspected(walk);
}

const CheckRule managed_access_rule = {"managed-access",
                                       .names_its_call = true,
                                       .explains_crash = true,
                                       .process_size = sizeof(Managed),
                                       .follow_success = follow,
                                       .follow_unfinished = follow,
                                       .finish_process = finish_process};
