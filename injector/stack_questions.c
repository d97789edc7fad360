#include "injector/stack_questions.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/python/python.h"
#include "core/stacks/capture.h"

#include <unistd.h>

static struct {
    Session *session;
    pthread_mutex_t lock;
    Mailbox *mailbox; /* NULL once cufault has stopped answering. */
    OwnCode own;
    Index known;
} asking;

void stack_questions_start(Session *session) {
    OWNED char *mailbox = session_path(session, MAILBOX_FILE);
    asking = (__typeof__(asking)){.session = session,
                                  .mailbox = file_map(mailbox, sizeof(Mailbox)),
                                  .own = {.globs = session->own_globs, .working_folder = session->working_folder}};
    pthread_mutex_init(&asking.lock, NULL);
}

typedef struct {
    bool is_asked, is_answered;
    SiteNames names;
    StackAnswer answer;
} Known;

typedef struct {
    const StackPattern *pattern; /* NULL for the site's names. */
    void *caller;
    Known known;
} Question;

static Known find_out(const StackPattern *pattern, const CapturedStack *captured) {
    Known known = {.is_asked = true};
    PackedStack packed;
    stack_pack(captured->addresses, captured->count, &packed);
    python_pack_frames(&packed, asking.own.globs);
    if (!pattern) {
        Stack stack;
        packed_unpack(&packed, NULL, NULL, &stack);
        own_code_mark(&asking.own, &stack);
        known.names = stack_site_names(&stack, &asking.own);
        return known;
    }
    known.is_answered =
        asking.mailbox && mailbox_ask(asking.mailbox, &packed, pattern->globs, pattern->count, &known.answer);
    if (!known.is_answered) {
        asking.mailbox = NULL;
        session_doubt(asking.session, DOUBT_NOT_INJECTED,
                      "a rule needed the names in a stack of process %d, and cufault did not answer", getpid());
    }
    return known;
}

static void ask(void *argument) {
    Question *question = argument;
    const StackPattern *pattern = question->pattern;
    CapturedStack stack;
    stack_capture(&stack, question->caller);
    uint64_t key = hash_word(pattern ? hash_word((uintptr_t)pattern->globs, pattern->count + 2) : 1, stack_unloads());
    for (size_t i = 0; i < stack.count; i++)
        key = hash_word(key, (uintptr_t)stack.addresses[i]);
    key = hash_word(key, python_stack_key());
    pthread_mutex_lock(&asking.lock);
    Known *known = index_object(&asking.known, key, sizeof *known);
    if (!known->is_asked)
        *known = find_out(pattern, &stack);
    question->known = *known;
    pthread_mutex_unlock(&asking.lock);
}

SiteNames stack_ask_names(const Attempt *attempt) {
    Question question = {.caller = attempt->caller};
    shelter_run(ask, &question);
    return question.known.names;
}

bool stack_ask_cufault(const Attempt *attempt, const StackPattern *pattern, StackAnswer *answer) {
    Question question = {.pattern = pattern, .caller = attempt->caller};
    shelter_run(ask, &question);
    *answer = question.known.answer;
    return question.known.is_answered;
}
