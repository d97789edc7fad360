/* nvml, low-free and spill: what a platform says about its memory, or will not say, and a program relies on. */
#include "core/store/routine.h"
#include "tool/analysis/check/rules.h"
#include "tool/analysis/usage.h"

Finding *answers_explain(Walk *walk) {
    if (walk->api->library != LIBRARY_NVML)
        return NULL;
    Finding *finding = walk_find(walk, CHECK_NVML, SEVERITY_NOTE, 0);
    if (!trace_call_is_routine(walk->trace, walk->row))
        walk->thread->refused_by_nvml = finding;
    finding_say(finding, "%s returned %s", walk->api->name, error_name(walk->row->result).text);
    finding_fix(finding, "treat NVML as optional, above all in a handler for out-of-memory: a Jetson or a MIG slice "
                         "does not tell about memory");
    return finding;
}

void answers_follow(Walk *walk) {
    Thread *thread = walk->thread;
    Reading reading = {.seq = walk->row->seq, .stack = walk->row->stack};
    if (api_is_progress(walk->api)) {
        thread->refused_by_nvml = NULL;
        walk->process->last_reading = (Reading){0};
    } else if (walk->api->id == API_cuMemGetInfo && trace_call_told_memory(walk->row, &reading.free, &reading.total)) {
        walk->process->last_reading = reading;
    }
}

static void blame_nvml(void *object, void *unused) {
    const Thread *thread = object;
    Finding *finding = thread->refused_by_nvml;
    (void)unused;
    if (!finding || !process_of(thread)->ended_badly || finding->severity == SEVERITY_ERROR)
        return;
    finding->severity = SEVERITY_ERROR;
    finding_detail(finding, 0, "its thread did no more GPU work, and the program ended with status %" PRIu64,
                   process_of(thread)->walked.run->exit_status);
}

static bool shares_memory_with_host(const Facts *facts) {
    return facts_number(facts, "limit.shared") ||
           !strcmp(facts_of_gpu(facts, 0, "CU_DEVICE_ATTRIBUTE_INTEGRATED"), "1");
}

static void blame_low_reading(void *object, void *context) {
    const Process *process = object;
    const Reading *reading = &process->last_reading;
    if (!reading->seq || !process->ended_badly || !shares_memory_with_host(facts_of(process)) ||
        reading->free >= reading->total / 2 || reading->seq < process->walked.run->last_gap)
        return;
    Finding *finding = walk_find_at(context, CHECK_LOW_FREE, SEVERITY_WARNING, reading->seq, reading->stack, 0);
    finding_say(finding,
                "cuMemGetInfo read %s of %s free, and the program ended with status %" PRIu64
                " without trying to allocate",
                size_rounded(reading->free).text, size_rounded(reading->total).text, process->walked.run->exit_status);
    finding_fix(finding,
                "where CU_DEVICE_ATTRIBUTE_INTEGRATED is 1, the figure leaves out the host's page cache, which "
                "an allocation would get: try the allocation, or go by MemAvailable in /proc/meminfo");
}

static bool can_spill(const Facts *facts) {
    return facts_number(facts, "limit.spill") || !strcmp(facts_text(facts, "platform"), "wsl2");
}

static void report_spill(Walk *walk, const Usage *usage, uint64_t held, uint64_t total) {
    Finding *finding = walk_find_at(walk, CHECK_SPILL, SEVERITY_WARNING, usage->row.seq, usage->row.stack, 0);
    if (finding->count > 1)
        return;
    finding_say(finding,
                "%s succeeded though the process then held %s of a card of %s; the rest is in the host's memory, "
                "which is many times slower",
                usage->row.call.variant->call->name, size_rounded(held).text, size_rounded(total).text);
    finding_fix(finding, "size by what cuMemGetInfo says is free: under WSL2 an allocation can pass the card's end "
                         "without an error");
}

/* A pass of its own, which other platforms do not pay for. */
static void find_spills(Walk *walk) {
    Index totals = {0};
    Usage usage;
    for (usage_begin(&usage, walk->trace); usage_next(&usage);) {
        const WalkedProcess *process = &usage.process->walked;
        uint64_t first = (uint64_t)process->id * BUDGET_DEVICES;
        if (usage.reading.total)
            index_put(&totals, first + (uint64_t)usage.reading.device, usage.reading.total);
        if (!usage.changed || !api_acquires(usage.row.call.variant->call))
            continue;
        for (int device = 0; device < BUDGET_DEVICES; device++) {
            uint64_t total = usage.changed >> device & 1 ? index_get(&totals, first + (uint64_t)device) : 0;
            if (total && usage_on_device(usage.process, device) > total && can_spill(&process->run->facts))
                report_spill(walk, &usage, usage_on_device(usage.process, device), total);
        }
    }
    usage_end(&usage);
    index_clear(&totals);
}

void answers_finish(Walk *walk) {
    bool may_have_spilled = false;
    if (!findings_count(walk->findings, SEVERITY_ERROR))
        index_visit_objects(&walk->walker.processes, blame_low_reading, walk);
    index_visit_objects(&walk->walker.threads, blame_nvml, NULL);
    for (int64_t id = 0; (id = trace_next_run(walk->trace, id));)
        may_have_spilled |= can_spill(&walker_run(&walk->walker, id)->facts);
    if (may_have_spilled)
        find_spills(walk);
}
