/* An exporter frees IPC or pool memory that an importer still has open.
 *
 * A trace does not show when a process ends. So an import counts as open only if its process makes another call. */
#include "core/model/shared_memory.h"
#include "tool/analysis/check/walk.h"

typedef struct {
    Resource *import;
    Process *importer;
    uint64_t freed; /* The exporter's call. */
    int64_t freeing_stack;
} Opening;

/* Of one export. A process has those whose exporters have freed them since its last call. */
typedef struct {
    Opening *openings;
    size_t count;
} Openings;

typedef struct {
    Index of_token, openings; /* From a token to the seq that acquired its memory, and from that on. */
} Exports;

static void end_openings(void *object) {
    Openings *export = object;
    for (size_t i = 0; i < export->count; i++)
        resource_let_go(export->openings[i].import);
    free(export->openings);
    *export = (Openings){0};
}

static void follow_free(Walk *walk) {
    Exports *exports = TRACE_STATE(walk);
    const Resource *memory = history_live(&walk->process->history, KIND_MEMORY, call_subject(walk->call), 1);
    OWNED Openings *export = memory ? as_pointer(index_take(&exports->openings, memory->entry.seq)) : NULL;
    for (size_t i = 0; export && i < export->count; i++) {
        const Opening *opening = &export->openings[i];
        Openings *stale = STATE_IN(walk, opening->importer);
        if (!opening->import->released)
            APPEND(stale->openings, stale->count) =
                (Opening){resource_hold(opening->import), opening->importer, walk->row->seq, walk->row->stack};
    }
    if (export)
        end_openings(export);
}

static void report(Walk *walk, const Opening *opening) {
    Finding *finding = walk_find_at(walk, SEVERITY_WARNING, opening->freed, opening->freeing_stack, 0);
    if (finding->count > 1)
        return;
    finding_say(finding,
                "memory is freed while process %" PRId64 " still has it open; what that process then finds in it is "
                "undefined, and the memory stays on the card",
                opening->importer->walked.pid);
    finding_detail(finding, opening->import->entry.seq, "opened");
    finding_detail(finding, walk->row->seq, "that process went on");
    finding_fix(finding,
                "have each importer close it first, with cuIpcCloseMemHandle (cudaIpcCloseMemHandle) or, for a "
                "pool's, with a free; and wait for word of that");
}

/* The runtime's tidying up at exit is no sign that the importer needed the memory. */
static void follow(Walk *walk) {
    Exports *exports = TRACE_STATE(walk);
    Openings *stale = PROCESS_STATE(walk);
    const ApiCall *api = walk->api;
    if (!walk_knows_history(walk))
        return;
    if (stale->count && api->call_class != CLASS_SETUP) {
        for (size_t i = 0; i < stale->count; i++)
            if (!stale->openings[i].import->released)
                report(walk, &stale->openings[i]);
        end_openings(stale);
    }
    if (api->effect == API_RELEASES && api->kind == KIND_MEMORY && exports->openings.count && !api->node)
        follow_free(walk);
    uint64_t token = api->call_class == CLASS_SHARE && !api_acquires(api) ? shared_memory_token(walk->call) : 0;
    const Resource *exported =
        token ? history_live(&walk->process->history, KIND_MEMORY, arg_ptr(walk->call), 1) : NULL;
    if (exported) {
        index_put(&exports->of_token, token, exported->entry.seq);
        index_object(&exports->openings, exported->entry.seq, sizeof(Openings));
    }
}

static void follow_acquisition(Walk *walk, Resource *made) {
    Exports *exports = TRACE_STATE(walk);
    uint64_t token = made->entry.memory == MEMORY_IMPORTED ? shared_memory_token(walk->call) : 0;
    Openings *export = token ? index_find_object(&exports->openings, index_get(&exports->of_token, token)) : NULL;
    if (export)
        APPEND(export->openings, export->count) = (Opening){.import = resource_hold(made), .importer = walk->process};
}

static void finish(Walk *walk) {
    Exports *exports = TRACE_STATE(walk);
    index_free_objects(&exports->openings, end_openings);
    index_clear(&exports->of_token);
}

const CheckRule shared_lifetime_rule = {"shared-lifetime",
                                        .state_size = sizeof(Exports),
                                        .process_size = sizeof(Openings),
                                        .end_process = end_openings,
                                        .follow_success = follow,
                                        .follow_acquisition = follow_acquisition,
                                        .finish = finish};
