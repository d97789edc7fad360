#include "injector/filters.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/session/process.h"
#include "core/stacks/mailbox.h"
#include "injector/place.h"

#include <fnmatch.h>
#include <sys/prctl.h>
#include <unistd.h>

static struct {
    Session *session;
    const Driver *driver;
    Script *script;
    char *command;
    int rank;
    pthread_mutex_t lock;
    Mailbox *mailbox; /* NULL once cufault has stopped answering. */
    Index verdicts;   /* What judge_stack has found. */
} filtering;

void filters_start(Session *session, const Driver *driver, Script *script) {
    OWNED char *mailbox = session_path(session, MAILBOX_FILE);
    filtering = (__typeof__(filtering)){.session = session,
                                        .driver = driver,
                                        .script = script,
                                        .command = process_command(),
                                        .rank = process_rank(),
                                        .mailbox = file_map(mailbox, sizeof(Mailbox))};
    pthread_mutex_init(&filtering.lock, NULL);
}

bool filters_accept_process(const Filters *filters) {
    return (!filters->rank || filters->rank == (uint64_t)filtering.rank + 1) &&
           (!filters->process || fnmatch(filters->process, filtering.command, 0) == 0);
}

bool filters_look_at_calls(const Filters *filters) {
    return filters->device || filters->thread || filters->size || filters->thread_name || filters->stack.count ||
           filters->when || filters->site || filters->after || filters->after_ready;
}

typedef struct {
    const StackPattern *pattern;
    bool matches;
} Question;

static void match_frames(const Frame *frames, size_t count, void *context) {
    Question *question = context;
    question->matches = stack_matches(frames, count, question->pattern->globs, question->pattern->count);
}

/* If cufault has been killed, the program runs on, and stacks that are new fit no pattern. */
static bool ask_cufault(const StackPattern *pattern, const CapturedStack *stack) {
    Question question = {.pattern = pattern};
    if (filtering.mailbox && mailbox_ask(filtering.mailbox, stack->addresses, stack->count, match_frames, &question))
        return question.matches;
    filtering.mailbox = NULL;
    session_doubt(filtering.session, DOUBT_NOT_INJECTED,
                  "a rule needed the names in a stack of process %d, and cufault did not answer", getpid());
    return false;
}

static uint64_t identify(const CapturedStack *stack) {
    CodeAddress located[STACK_MAX_FRAMES];
    SiteIdentity identity = {0};
    stack_locate(stack->addresses, stack->count, located);
    for (size_t i = 0; i < stack->count; i++)
        site_identity_add(&identity, located[i].offset);
    return identity.hash;
}

typedef struct {
    const StackPattern *pattern;
    void *caller;
    uint64_t verdict;
} StackInquiry;

static void inquire(void *argument) {
    StackInquiry *inquiry = argument;
    const StackPattern *pattern = inquiry->pattern;
    CapturedStack stack;
    stack_capture(&stack, inquiry->caller);
    uint64_t key = hash_word(pattern ? hash_word((uintptr_t)pattern->globs, pattern->count) : 1, stack_unloads());
    for (size_t i = 0; i < stack.count; i++)
        key = hash_word(key, (uintptr_t)stack.addresses[i]);
    pthread_mutex_lock(&filtering.lock);
    inquiry->verdict = index_get(&filtering.verdicts, key);
    if (!inquiry->verdict) {
        inquiry->verdict = pattern ? 1 + (uint64_t)ask_cufault(pattern, &stack) : identify(&stack);
        index_put(&filtering.verdicts, key, inquiry->verdict);
    }
    pthread_mutex_unlock(&filtering.lock);
}

/* 1 more than whether the stack fits the pattern; or without one, its site. */
static uint64_t judge_stack(const StackPattern *pattern, const Attempt *attempt) {
    StackInquiry inquiry = {pattern, attempt->caller, 0};
    shelter_run(inquire, &inquiry);
    return inquiry.verdict;
}

bool filters_match_stack(const StackPattern *pattern, const Attempt *attempt) {
    return !pattern->count || judge_stack(pattern, attempt) > 1;
}

static bool thread_is_named(const char *glob) {
    char name[17] = "";
    prctl(PR_GET_NAME, name);
    return fnmatch(glob, name, 0) == 0;
}

bool filters_accept(const Filters *filters, const Attempt *attempt) {
    const Call *call = attempt->call;
    uint64_t size;
    return (!filters->after_ready || session_marker(filtering.session, SESSION_READY_MARKER)) &&
           (!filters->after || session_marker(filtering.session, filters->after)) &&
           (!filters->thread || filters->thread == (uint64_t)attempt->thread + 1) &&
           (!filters->size || (call_bytes(call, &size) && filters->size == size + 1)) &&
           (!filters->device || filters->device == (uint64_t)device_of_call(filtering.driver, call) + 1) &&
           (!filters->thread_name || thread_is_named(filters->thread_name)) &&
           (!filters->site || filters->site == judge_stack(NULL, attempt)) &&
           filters_match_stack(&filters->stack, attempt) &&
           (!filters->when || script_accepts(filtering.script, filters->when, call, attempt->thread));
}
