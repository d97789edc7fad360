#include "core/common/files.h"
#include "core/common/text.h"
#include "core/stacks/mailbox.h"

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

void mailbox_serve(Mailbox *mailbox, Symbols *symbols) {
    uint64_t question = mailbox->asked;
    size_t count = mailbox->address_count;
    if (question == mailbox->answered || count > STACK_MAX_FRAMES)
        return;
    CodeAddress addresses[STACK_MAX_FRAMES];
    Frame frames[STACK_MAX_SOURCE_FRAMES];
    for (size_t i = 0; i < count; i++) {
        mailbox->addresses[i].module[PATH_MAX - 1] = '\0';
        addresses[i] = (CodeAddress){mailbox->addresses[i].module, mailbox->addresses[i].offset};
    }
    count = symbols_resolve_stack(symbols, addresses, count, frames);
    for (size_t i = 0; i < count; i++) {
        __typeof__(&mailbox->frames[0]) answer = &mailbox->frames[i];
        snprintf(answer->function, sizeof answer->function, "%s", frames[i].function);
        snprintf(answer->file, sizeof answer->file, "%s", frames[i].file);
        snprintf(answer->module, sizeof answer->module, "%s", text_file_name(frames[i].module));
        answer->line = frames[i].line;
    }
    mailbox->frame_count = (uint32_t)count;
    mailbox->answered = question;
}
