#include "core/stacks/mailbox.h"

#include "core/common/clock.h"
#include "core/common/heap.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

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

static bool ask_locked(Mailbox *mailbox, void *const *addresses, size_t count, FrameTaker *take, void *context) {
    CodeAddress located[STACK_MAX_FRAMES];
    Frame frames[STACK_MAX_SOURCE_FRAMES];
    if (!is_served(mailbox) || !await_answer(mailbox)) /* To a question from someone who has died since. */
        return false;
    stack_locate(addresses, count, located);
    for (size_t i = 0; i < count; i++) {
        OWNED char *absolute = realpath(located[i].module, NULL);
        mailbox->addresses[i].offset = located[i].offset;
        snprintf(mailbox->addresses[i].module, PATH_MAX, "%s", absolute ? absolute : "");
    }
    mailbox->address_count = (uint32_t)count;
    mailbox->asked++;
    kill(mailbox->server, MAILBOX_SIGNAL);
    if (!await_answer(mailbox))
        return false;
    for (size_t i = 0; i < mailbox->frame_count; i++)
        frames[i] = (Frame){mailbox->frames[i].module, mailbox->frames[i].function, mailbox->frames[i].file, 0,
                            mailbox->frames[i].line};
    take(frames, mailbox->frame_count, context);
    return true;
}

bool mailbox_ask(Mailbox *mailbox, void *const *addresses, size_t count, FrameTaker *take, void *context) {
    if (pthread_mutex_lock(&mailbox->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&mailbox->lock);
    bool answered = ask_locked(mailbox, addresses, count, take, context);
    pthread_mutex_unlock(&mailbox->lock);
    return answered;
}
