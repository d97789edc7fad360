/* How a running program gets the names in one of its stacks: it asks the cufault process, through a mapped file. Symbol
 * tables, and the libraries that read them, so stay out of the program. */
#pragma once

#include "core/stacks/symbols.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#define MAILBOX_FILE "mailbox"

/* Only shortens the wait. It is ignored by default, in case the pid means another process to the program. */
enum { MAILBOX_SIGNAL = SIGURG };

typedef struct {
    pthread_mutex_t lock; /* Among those who ask. Robust, since they can die. */
    pthread_mutex_t open; /* cufault holds this one for as long as it answers. It is robust too. */
    pid_t server;
    _Atomic uint64_t asked, answered;
    uint32_t address_count, frame_count;
    struct {
        uint64_t offset;
        char module[PATH_MAX];
    } addresses[STACK_MAX_FRAMES];
    struct {
        char function[1024], file[512], module[256];
        uint32_t line;
    } frames[STACK_MAX_SOURCE_FRAMES];
} Mailbox;

/* In cufault. NULL, with errno set, if the file cannot be made. */
Mailbox *mailbox_create(const char *path);
void mailbox_serve(Mailbox *mailbox, Symbols *symbols);

/* In the thread that made it. */
void mailbox_close(Mailbox *mailbox);

/* In the program. `take` gets the frames, whose text lasts only until it returns. False if cufault did not answer. */
typedef void FrameTaker(const Frame *frames, size_t count, void *context);
bool mailbox_ask(Mailbox *mailbox, void *const *addresses, size_t count, FrameTaker *take, void *context);
