#include "core/place/mailbox.h"

#include "core/common/clock.h"

#include <errno.h>

/* Only one process at a time gets here, so whoever else holds the lock is cufault. */
static bool is_served(Mailbox *mailbox) {
    int outcome = pthread_mutex_trylock(&mailbox->open);
    if (outcome == EOWNERDEAD)
        pthread_mutex_consistent(&mailbox->open);
    if (outcome == 0 || outcome == EOWNERDEAD)
        pthread_mutex_unlock(&mailbox->open);
    return outcome == EBUSY;
}

static bool await_answer(Mailbox *mailbox) {
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + 120 * (uint64_t)SECOND; /* Large debug tables take a while. */
    while (mailbox->answered != mailbox->asked) {
        if (!is_served(mailbox) || clock_ns(CLOCK_MONOTONIC) > deadline)
            return false;
        nanosleep(&(struct timespec){0, MILLISECOND / 10}, NULL);
    }
    return true;
}

static bool write_globs(Mailbox *mailbox, char *const *globs, size_t count) {
    char *end = mailbox->globs;
    for (size_t i = 0; i < count; i++) {
        if (strlen(globs[i]) >= (size_t)(mailbox->globs + sizeof mailbox->globs - end))
            return false;
        end = stpcpy(end, globs[i]) + 1;
    }
    mailbox->glob_bytes = (uint32_t)(end - mailbox->globs);
    return true;
}

bool mailbox_ask(Mailbox *mailbox, const PackedStack *stack, char *const *globs, size_t glob_count,
                 StackAnswer *answer) {
    if (pthread_mutex_lock(&mailbox->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&mailbox->lock);
    /* There may still be a question from someone who has died since. */
    bool is_answered = is_served(mailbox) && await_answer(mailbox) && write_globs(mailbox, globs, glob_count);
    if (is_answered) {
        mailbox->stack = *stack;
        mailbox->asked++;
        kill(mailbox->server, MAILBOX_SIGNAL);
        is_answered = await_answer(mailbox);
        *answer = mailbox->answer;
    }
    pthread_mutex_unlock(&mailbox->lock);
    return is_answered;
}
