/* Work on a mapping that its access forbids, and a mapping that is never granted any. */
#include "tool/analysis/check/walk.h"

#define NO_ACCESS_FIX                                                                                                  \
    "call cuMemSetAccess on the range after cuMemMap; a new mapping has no access, even if the handle had"

typedef struct {
    const Thread *thread; /* That made it. */
    bool met_failure;
} Mapping;

static void excuse(Walk *walk, Resource *mapping) {
    ((Mapping *)RESOURCE_STATE(walk, mapping))->met_failure = true;
}

/* A mapping that was made on the way to a failure is the leak rule's business. */
static void report_if_never_granted(Walk *walk, Resource *mapping) {
    const Mapping *state = RESOURCE_STATE(walk, mapping);
    bool met_failure = state->met_failure || (state->thread && state->thread->failures.last.seq > mapping->entry.seq);
    if (notes_of(walk, mapping)->access_seq || met_failure || !walk->process->is_whole ||
        mapping->entry.seq < walk_run(walk)->last_gap)
        return;
    Finding *finding = walk_find_at(walk, SEVERITY_WARNING, mapping->entry.seq, notes_of(walk, mapping)->stack, 0);
    finding_say(finding,
                "cuMemMap mapped %s that was never granted access, so any kernel or copy that touches it fails",
                size_rounded(mapping->entry.size).text);
    finding_fix(finding, NO_ACCESS_FIX);
}

/* A copy fails by itself, but a launch does not. */
static void check_use(Walk *walk, const MemoryUse *use) {
    bool is_unchecked = use->kind == USE_BY_POINTER || (use->kind == USE_BY_COPY && use->seq != walk->row->seq);
    Resource *mapping = is_unchecked ? history_live(&walk->process->history, KIND_MAPPING, use->address, 1) : NULL;
    if (!mapping || notes_of(walk, mapping)->access || mapping->entry.seq < walk_run(walk)->last_gap)
        return;
    excuse(walk, mapping);
    Finding *finding = walk_find(walk, use->is_unsure ? SEVERITY_NOTE : SEVERITY_ERROR, 0);
    if (finding->count > 1)
        return;
    OWNED char *subject = uses_describe(walk, use);
    finding_say(finding, "%s uses a mapping that %s", subject,
                notes_of(walk, mapping)->access_seq ? "has had its access taken away" : "was never granted access");
    finding_detail(finding, mapping->entry.seq, "mapped");
    uses_add_origin(walk, use, finding);
    finding_fix(finding, NO_ACCESS_FIX);
}

static void follow(Walk *walk) {
    if (walk->api->id == API_cuMemUnmap)
        visit_mappings(walk, report_if_never_granted);
}

static void follow_failure(Walk *walk) {
    if (walk->api->id == API_cuMemSetAccess)
        visit_mappings(walk, excuse);
}

static void follow_acquisition(Walk *walk, Resource *made) {
    if (made->entry.kind == KIND_MAPPING)
        ((Mapping *)RESOURCE_STATE(walk, made))->thread = walk->thread;
}

static void finish_mapping(LedgerEntry *entry, void *walk) {
    report_if_never_granted(walk, as_pointer(entry->value));
}

static void finish_process(Walk *walk) {
    ledger_visit(&walk->process->history.tracker.ledger, KIND_MAPPING, finish_mapping, walk);
}

typedef struct {
    const Walk *walk;
    Resource *mapping;
    bool writes;
} ForbiddenAccess;

static bool find_forbidden(const ApiField *field, void *at, void *context) {
    ForbiddenAccess *search = context;
    if (!api_is_address(field))
        return true;
    search->writes = field->is_destination;
    unsigned needed = search->writes ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_READ;
    uint64_t address = field_load(field, at);
    uint64_t end = saturating_add(address, walk_bytes(search->walk));
    while (address < end &&
           (search->mapping = history_live(&search->walk->process->history, KIND_MAPPING, address, 1))) {
        if ((notes_of(search->walk, search->mapping)->access & needed) != needed)
            return false;
        address = ledger_end(&search->mapping->entry);
    }
    search->mapping = NULL;
    return true;
}

static Finding *explain(Walk *walk) {
    ForbiddenAccess search = {.walk = walk};
    if (api_moves_bytes(walk->api) && walk->cause.kind == CAUSE_BAD_ARGUMENT && walk_knows_history(walk))
        call_visit_inputs(walk->call, find_forbidden, &search);
    Resource *mapping = search.mapping;
    if (!mapping)
        return NULL;
    excuse(walk, mapping);
    Finding *finding = walk_find(walk, SEVERITY_ERROR, !notes_of(walk, mapping)->access_seq);
    if (finding->count > 1)
        return finding;
    const char *state = "was never granted access";
    if (notes_of(walk, mapping)->access_seq)
        state = notes_of(walk, mapping)->access ? "is read-only" : "has had its access taken away";
    finding_say(finding, "%s %s a mapping that %s", walk->api->name, search.writes ? "writes to" : "reads", state);
    finding_detail(finding, mapping->entry.seq, "mapped");
    if (notes_of(walk, mapping)->access_seq)
        finding_detail(finding, notes_of(walk, mapping)->access_seq, "access last set");
    finding_fix(finding, "%s",
                notes_of(walk, mapping)->access_seq
                    ? "grant CU_MEM_ACCESS_FLAGS_PROT_READWRITE with cuMemSetAccess first"
                    : NO_ACCESS_FIX);
    return finding;
}

const CheckRule no_access_rule = {"no-access",
                                  .resource_size = sizeof(Mapping),
                                  .explain_failure = explain,
                                  .follow_failure = follow_failure,
                                  .follow_success = follow,
                                  .follow_use = check_use,
                                  .follow_acquisition = follow_acquisition,
                                  .finish_process = finish_process};
