#include "tool/sweep/redact.h"

#include "core/common/heap.h"

#include <string.h>

/* It lists what stays, so that a member that is added later is private until someone decides that it is not. */
static SweepCase redacted(const SweepCase *item) {
    SweepCase kept = {.number = item->number,
                      .parent = item->parent,
                      .depth = item->depth,
                      .limit = item->limit,
                      .least_limit = item->least_limit,
                      .call = heap_copy(item->call),
                      .error = heap_copy(item->error),
                      .is_deferred = item->is_deferred,
                      .site = heap_copy(item->site),
                      .nth = item->nth,
                      .occurrences = item->occurrences,
                      .place = heap_format("site %s", item->site),
                      .rules = heap_copy(item->rules),
                      .verdict = item->verdict,
                      .is_accepted = item->is_accepted,
                      .status = item->status,
                      .duration_ns = item->duration_ns,
                      .reach = item->reach};
    if (case_is_bad(item)) {
        kept.cause = heap_copy("(redacted)");
        kept.cause_place = heap_copy(kept.place);
    }
    kept.lead_length = (int)strlen(kept.place);
    kept.cause_lead_length = kept.cause_place ? kept.lead_length : 0;
    return kept;
}

void sweep_redact(Sweep *sweep) {
    Facts facts = {0};
    for (const Fact *fact = sweep->facts.items; fact && fact < sweep->facts.items + sweep->facts.count; fact++)
        if (fact_is_shareable(fact) || fact_name_in(FACTS_OF_DOUBTS, fact->key))
            facts_set(&facts, fact_named(fact->key), "%s", fact_is_shareable(fact) ? fact->value : "");
    facts_set(&facts, FACT_REDACTED, "1");
    facts_free(&sweep->facts);
    sweep->facts = facts;
    for (size_t i = 0; i < sweep->count; i++) {
        SweepCase kept = redacted(&sweep->cases[i]);
        case_free(&sweep->cases[i]);
        sweep->cases[i] = kept;
    }
}
