#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/place/globs.h"
#include "core/place/mailbox.h"

#include <sys/mman.h>
#include <unistd.h>

Mailbox *mailbox_create(const char *path) {
    Mailbox *mailbox = file_create_filled(path, sizeof *mailbox) ? file_map(path, sizeof *mailbox) : NULL;
    if (!mailbox)
        return NULL;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mailbox->lock, &attributes);
    pthread_mutex_init(&mailbox->open, &attributes);
    pthread_mutex_lock(&mailbox->open);
    mailbox->server = getpid();
    return mailbox;
}

void mailbox_close(Mailbox *mailbox) {
    pthread_mutex_unlock(&mailbox->open);
    munmap(mailbox, sizeof *mailbox);
}

static StackAnswer answer_question(const Mailbox *question, Symbols *symbols, OwnCode *own) {
    StackAnswer answer = {0};
    size_t glob_bytes = question->glob_bytes;
    if (glob_bytes > sizeof question->globs || (glob_bytes && question->globs[glob_bytes - 1]))
        return answer;
    OWNED char **globs = NULL;
    size_t glob_count = 0;
    for (const char *glob = question->globs; glob < question->globs + glob_bytes; glob += strlen(glob) + 1)
        APPEND(globs, glob_count) = (char *)glob;
    Stack stack;
    stack_resolve(symbols, &question->stack, own, &stack);
    Place place = place_of(&stack, own);
    answer = (StackAnswer){.matches = globs_fit_stack(globs, glob_count, &stack),
                           .is_own_call = place.is_own_call,
                           .own_addresses = place.own_addresses,
                           .route = hash_word(place.route, place.runtime_route),
                           .owner = place.owner};
    snprintf(answer.text, sizeof answer.text, "%s", place.text);
    place_end(&place);
    return answer;
}

void mailbox_serve(Mailbox *mailbox, Symbols *symbols, OwnCode *own) {
    uint64_t number = mailbox->asked;
    if (number == mailbox->answered)
        return;
    /* A copy, since the program can write to the file at any time. */
    OWNED Mailbox *question = heap_zeroed(sizeof *question);
    question->stack = mailbox->stack;
    question->glob_bytes = mailbox->glob_bytes;
    memcpy(question->globs, mailbox->globs, sizeof question->globs);
    mailbox->answer = answer_question(question, symbols, own);
    mailbox->answered = number;
}
