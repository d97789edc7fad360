/* growth: what one line holds rises round after round, to the end of the run. A model that is built up has stopped
 * rising long before that. */
#include "tool/analysis/check/rules.h"

#include <sys/param.h>

/* With fewer, a short run of a right program too often ends while it is still warming up. */
enum { FEWEST_ROUNDS = 8 };

/* A few blocks that are made again and larger are often a search for the size that fits. */
enum { FEWEST_ROUNDS_OF_FEW_BLOCKS = 32 };

/* A run may end with other work, such as saving its result: for two rounds, or a twentieth of them. */
enum { ROUNDS_OF_GRACE = 2, SHARE_OF_GRACE = 20 };

/* A step may read what the one or two before it wrote, and that does not make their memory worth keeping. */
enum { STEPS_OF_USE = 2 };

/* A trace does not tell what streams, events and their like take of a card. */
enum { OBJECTS_THAT_FILL_A_CARD = 1000 };

/* One stack's part of a line's growth. A line in a helper serves many callers. */
typedef struct GrowthRoute {
    struct Growth *growth;
    int64_t stack;
    uint64_t first_seq;
    uint64_t kept; /* Made, and not released before such an end. */
} GrowthRoute;

typedef struct Growth {
    ApiKind kind;
    ApiMemory memory;
    uint64_t line;
    bool is_of_framework;
    Index routes;
    uint64_t first_seq, last_seq;
    int64_t stack;
    uint64_t count, bytes;
    uint64_t ended_count; /* What has gone since only because the process or a context was ending. */
    uint64_t most_count, most_bytes;
    uint64_t made, used_again, freed_at_exit;
    uint64_t first_old_seq;                /* When its first had become old enough to be used again. */
    uint64_t rounds, last_round, last_lap; /* In which it reached a new height. */
    uint64_t first_time, last_time;
    uint64_t ran_out; /* The first call that really lacked memory while it was rising. */
} Growth;

static bool can_grow(const Resource *resource) {
    ApiKind kind = resource->entry.kind;
    bool is_object =
        kind == KIND_STREAM || kind == KIND_EVENT || kind == KIND_GRAPH || kind == KIND_GRAPH_EXEC || kind == KIND_POOL;
    return is_object || (api_kind_is_memory(kind) && resource->entry.memory != MEMORY_GLOBAL && !resource->is_of_graph);
}

static uint64_t key_of(uint64_t line, ApiKind kind, ApiMemory memory) {
    return hash_word(hash_word(line, kind), memory);
}

static Growth *growth_of_call(Walk *walk, ApiKind kind, ApiMemory memory) {
    uint64_t line = own_line_of(walk->trace, &walk->own_lines, walk->row->stack);
    Growth *growth = index_object(&walk->process->growths, key_of(line, kind, memory), sizeof *growth);
    if (growth->first_seq)
        return growth;
    *growth = (Growth){
        kind, memory, line, .first_seq = walk->row->seq, .stack = walk->row->stack, .first_time = walk->process->time};
    growth->is_of_framework = stack_is_in_python_library(trace_stack(walk->trace, walk->row->stack));
    if (growth->is_of_framework)
        rounds_count_laps(walk);
    return growth;
}

static bool is_new_round(const Process *process, const Growth *growth) {
    return growth->last_round != process->round && (!growth->is_of_framework || growth->last_lap != process->lap);
}

static void note_height(const Walk *walk, Growth *growth) {
    const Process *process = walk->process;
    growth->most_count = MAX(growth->most_count, growth->count);
    growth->most_bytes = growth->bytes;
    if (!growth->rounds || is_new_round(process, growth)) {
        growth->rounds++;
        growth->last_lap = process->lap;
    }
    growth->last_round = process->round;
    growth->last_time = process->time;
    growth->last_seq = walk->row->seq;
}

/* NULL if the trace lacks calls. */
static GrowthRoute *add(Walk *walk, ApiKind kind, ApiMemory memory, uint64_t size) {
    if (!walk_knows_history(walk) || walk->process->walked.run->is_thinned)
        return NULL;
    Growth *growth = growth_of_call(walk, kind, memory);
    GrowthRoute *route = index_object(&growth->routes, (uint64_t)walk->row->stack, sizeof *route);
    if (!route->growth)
        *route = (GrowthRoute){growth, walk->row->stack, .first_seq = walk->row->seq};
    route->kept++;
    growth->ended_count = 0;
    growth->count++;
    if (growth->made++ == STEPS_OF_USE + 1)
        growth->first_old_seq = walk->row->seq;
    growth->bytes += size;
    if (size ? growth->bytes > growth->most_bytes : growth->count > growth->most_count)
        note_height(walk, growth);
    return route;
}

static void subtract(GrowthRoute *route, uint64_t size, bool is_ending) {
    if (!route)
        return;
    route->growth->count--;
    route->growth->bytes -= size;
    route->growth->ended_count += is_ending;
    route->kept -= !is_ending;
}

void growth_acquire(Walk *walk, Resource *made) {
    if (can_grow(made))
        made->growth = add(walk, made->entry.kind, made->entry.memory, made->entry.size);
    made->place_in_growth = made->growth ? made->growth->growth->made : 0;
}

void growth_release(Resource *resource, void *process) {
    subtract(resource->growth, resource->entry.size, ((const Process *)process)->is_ending);
    if (resource->growth)
        resource->growth->growth->freed_at_exit += ((const Process *)process)->is_freeing;
}

/* A kernel that is given one mapping can run on into the next. */
static void follow_use(Walk *walk, const MemoryUse *use) {
    Resource *memory = use->kind <= USE_BY_WORD ? history_live_at(&walk->process->history, use->address) : NULL;
    Growth *growth = memory && memory->growth ? memory->growth->growth : NULL;
    if (!growth || !memory->place_in_growth || memory->place_in_growth + STEPS_OF_USE >= growth->made)
        return;
    memory->place_in_growth = 0;
    growth->used_again++;
    if (memory->entry.kind != KIND_MEMORY)
        walk->process->last_unseen_use = walk->row->seq;
}

static bool is_at_shutdown(Walk *walk) {
    enum { BEFORE = 1, AT_SHUTDOWN };
    uint64_t stack = (uint64_t)walk->row->stack;
    if (!index_get(&walk->shutdown_stacks, stack))
        index_put(&walk->shutdown_stacks, stack,
                  stack_is_of_shutdown(trace_stack(walk->trace, walk->row->stack)) ? AT_SHUTDOWN : BEFORE);
    return index_get(&walk->shutdown_stacks, stack) == AT_SHUTDOWN;
}

/* Closing a descriptor is no call of CUDA's. It shows when the number is given out again, as the lowest free one is. */
void growth_follow(Walk *walk) {
    Process *process = walk->process;
    bool ends_context = walk->api->effect == API_ENDS_CONTEXT || walk->api->kind == KIND_CONTEXT;
    process->is_freeing = !ends_context && walk->api->effect == API_RELEASES && is_at_shutdown(walk);
    process->is_ending = ends_context || process->is_freeing;
    for (size_t i = 0; i < walk->uses.count; i++)
        follow_use(walk, &walk->uses.items[i]);
    if (walk->api->call_class == CLASS_SHARE)
        process->last_unseen_use = walk->row->seq;
    if (!call_gives_descriptor(walk->call))
        return;
    subtract(index_find_object(&process->descriptor_routes, arg_shared(walk->call)), 0, false);
    index_put(&process->descriptor_routes, arg_shared(walk->call),
              (uintptr_t)add(walk, KIND_DESCRIPTOR, MEMORY_NONE, 0));
}

static bool is_rising(const Process *process, const Growth *growth) {
    if (growth->rounds < (growth->most_count < FEWEST_ROUNDS ? FEWEST_ROUNDS_OF_FEW_BLOCKS : FEWEST_ROUNDS))
        return false;
    uint64_t period = (growth->last_time - growth->first_time) / (growth->rounds - 1) + 1;
    return process->time - growth->last_time <= MAX(ROUNDS_OF_GRACE, growth->rounds / SHARE_OF_GRACE) * period;
}

static bool is_pinned(ApiMemory memory) {
    return memory == MEMORY_PINNED || memory == MEMORY_REGISTERED;
}

/* Whether the refused call might have had room without it. */
static bool may_cause_shortage(const Walk *walk, const Growth *growth) {
    const TraceRemark *remark = walk->row->remark;
    bool has_reading = remark && remark->has_reading;
    bool is_of_addresses = walk->api->kind == KIND_RESERVATION;
    if (is_pinned(walk->api->memory) || is_of_addresses)
        return is_of_addresses ? growth->kind == KIND_RESERVATION : is_pinned(growth->memory);
    if (is_pinned(growth->memory) || growth->kind == KIND_RESERVATION ||
        (has_reading && walk_bytes(walk) > remark->total_bytes))
        return false;
    if (growth->bytes)
        return !has_reading || saturating_add(growth->bytes, remark->free_bytes) >= walk_bytes(walk);
    bool holds_memory = growth->kind == KIND_DESCRIPTOR || growth->kind == KIND_POOL || growth->kind == KIND_GRAPH_EXEC;
    return holds_memory || growth->kind == walk->api->kind || growth->count >= OBJECTS_THAT_FILL_A_CARD;
}

static void note_shortage(void *object, void *context) {
    Growth *growth = object;
    const Walk *walk = context;
    if (!growth->ran_out && is_rising(walk->process, growth) && may_cause_shortage(walk, growth))
        growth->ran_out = walk->row->seq;
}

void growth_run_out(Walk *walk) {
    index_visit_objects(&walk->process->growths, note_shortage, walk);
}

static const char *fix_for(const Walk *walk, const Growth *growth) {
    if (growth->kind == KIND_DESCRIPTOR)
        return "close each descriptor once it has been sent; until then it keeps its memory on the card";
    if (api_kind_is_memory(growth->kind) && stack_is_of_caching_allocator(trace_stack(walk->trace, growth->stack)))
        return "keep no tensor of a step that is over, such as a loss with its graph; if these rounds are the layers "
               "of one step, the model or the batch is too large";
    if (growth->kind == KIND_HANDLE)
        return "call cuMemRelease once for cuMemCreate and once for each retain; unmapping does not release";
    return "release each when its round is over, or make one and use it again; a cache needs a bound";
}

static void keep_largest(void *route, void *largest) {
    const GrowthRoute **best = largest;
    if (!*best || ((const GrowthRoute *)route)->kept > (*best)->kept)
        *best = route;
}

static void add_origin(const Walk *walk, const Growth *growth, Finding *finding) {
    const GrowthRoute *largest = NULL;
    index_visit_objects(&growth->routes, keep_largest, &largest);
    finding_detail(finding, largest->first_seq, "the first");
    const Frame *caller = stack_own_caller(trace_stack(walk->trace, largest->stack));
    OWNED char *place = caller ? frame_text(caller, false) : NULL;
    if (place && growth->routes.count > 1 && largest->kept > growth->most_count / 2)
        finding_detail(finding, 0, "%" PRIu64 " of them are for %s", largest->kept, place);
}

/* A line that maps each handle that it makes has one leak, and not two. */
static bool mirrors_handles(const Walk *walk, const Growth *growth) {
    const Growth *handles = index_find_object(&walk->process->growths, key_of(growth->line, KIND_HANDLE, MEMORY_NONE));
    return growth->kind == KIND_MAPPING && handles && handles->count == growth->count &&
           handles->most_bytes == growth->most_bytes;
}

/* Only where the trace would show a use: the host needs no call for one, a kernel may find its pointers anywhere, and a
 * framework's cache is meant to be kept. */
static bool is_abandoned(const Walk *walk, const Growth *growth) {
    const Process *process = walk->process;
    bool is_on_device =
        growth->kind == KIND_HANDLE || growth->kind == KIND_MAPPING ||
        (growth->kind == KIND_MEMORY && (growth->memory == MEMORY_DEVICE || growth->memory == MEMORY_POOLED));
    return is_on_device && process->is_whole && process->end != END_STOPPED &&
           MAX(process->last_launch, process->last_unseen_use) < growth->first_old_seq &&
           growth->used_again + growth->freed_at_exit < growth->most_count / 2 &&
           !stack_is_kept_by_framework(trace_stack(walk->trace, growth->stack));
}

/* A program that gives it all back was building something up, or looking for the card's limit. */
static void report_if_grown(void *object, void *context) {
    const Growth *growth = object;
    Walk *walk = context;
    bool is_kept = growth->count + growth->ended_count > growth->most_count / 2;
    bool is_still_rising = is_kept && is_rising(walk->process, growth);
    bool ran_out = growth->ran_out && (walk->process->ended_badly || is_still_rising);
    if ((!ran_out && !is_still_rising) || mirrors_handles(walk, growth))
        return;
    bool is_lost = is_still_rising && is_abandoned(walk, growth);
    Finding *finding = walk_find_at(walk, CHECK_GROWTH, ran_out || is_lost ? SEVERITY_WARNING : SEVERITY_NOTE,
                                    growth->last_seq, growth->stack, hash_word(growth->kind, growth->memory));
    if (finding->count > 1)
        return;
    OWNED char *bytes = growth->most_bytes ? heap_format(" of %s in all", size_rounded(growth->most_bytes).text) : NULL;
    OWNED char *rate = bytes ? heap_copy(size_rounded(growth->most_bytes / growth->rounds).text)
                             : heap_format("%.3g", (double)growth->most_count / (double)growth->rounds);
    finding_say(finding, "what this line holds rose in %" PRIu64 " rounds, by %s a round, to %" PRIu64 " %s%s%s",
                growth->rounds, rate, growth->most_count, api_kind_noun(growth->kind), text_plural(growth->most_count),
                bytes ? bytes : "");
    add_origin(walk, growth, finding);
    if (is_lost)
        finding_detail(finding, 0, "most of them were never used again, and never freed");
    if (ran_out)
        finding_detail(finding, growth->ran_out, "and then memory ran out");
    finding_fix(finding, "%s", fix_for(walk, growth));
}

void growth_finish(Walk *walk) {
    index_visit_objects(&walk->process->growths, report_if_grown, walk);
}

static void end_growth(void *growth) {
    index_free_objects(&((Growth *)growth)->routes, NULL);
}

void growth_forget(Process *process) {
    index_free_objects(&process->growths, end_growth);
    index_clear(&process->descriptor_routes);
}
