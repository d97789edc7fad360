/* How a running program learns what only the names in one of its stacks can tell: it asks the cufault process, through
 * a mapped file. Symbol tables, and the libraries that read them, so stay out of the program. */
#pragma once

#include "core/place/resolve.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#define MAILBOX_FILE "mailbox"

/* Only shortens the wait. It is ignored by default, in case the pid means another process to the program. */
enum { MAILBOX_SIGNAL = SIGURG };

/* As much of a Place as the program needs. */
typedef struct {
    bool matches; /* The globs that were asked about. */
    bool is_own_call;
    uint64_t own_addresses;
    uint64_t route; /* With that inside the runtime. */
    Owner owner;
    char text[200];
} StackAnswer;

typedef struct {
    pthread_mutex_t lock; /* Among those who ask. Robust, since they can die. */
    pthread_mutex_t open; /* cufault holds this one for as long as it answers. It is robust too. */
    pid_t server;
    _Atomic uint64_t asked, answered;
    PackedStack stack;
    uint32_t glob_bytes;
    char globs[64 * 1024]; /* Each ends with a NUL. */
    StackAnswer answer;
} Mailbox;

/* In cufault. NULL, with errno set, if the file cannot be made. */
Mailbox *mailbox_create(const char *path);
void mailbox_serve(Mailbox *mailbox, Symbols *symbols, OwnCode *own);

/* In the thread that made it. */
void mailbox_close(Mailbox *mailbox);

/* In the program. False if cufault did not answer. */
bool mailbox_ask(Mailbox *mailbox, const PackedStack *stack, char *const *globs, size_t glob_count,
                 StackAnswer *answer);
