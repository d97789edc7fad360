/* Under WSL2, an allocation that succeeded although the process then held more than the card has. */
#include "tool/analysis/check/walk.h"
#include "tool/analysis/usage.h"

static bool can_spill(const Facts *facts) {
    return facts_number(facts, FACT_LIMIT_SPILL) || !strcmp(facts_text(facts, FACT_PLATFORM), "wsl2");
}

static void report_spill(Walk *walk, const Usage *usage, uint64_t held, uint64_t total) {
    Finding *finding = walk_find_at(walk, SEVERITY_WARNING, usage->row.seq, usage->row.stack, 0);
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

static void finish(Walk *walk) {
    bool may_have_spilled = false;
    for (int64_t id = 0; (id = trace_next_run(walk->trace, id));)
        may_have_spilled |= can_spill(&walker_run(&walk->walker, id)->facts);
    if (may_have_spilled)
        find_spills(walk);
}

const CheckRule spill_rule = {"spill", .finish = finish};
