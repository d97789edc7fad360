#include "injector/aims.h"

static Session *aimed_session;

/* 1 more than the aim's number. */
static _Thread_local unsigned of_thread;
static _Atomic unsigned of_backward;

void aims_start(Session *session) {
    aimed_session = session;
}

bool aim_is_due(Session *session, unsigned aim, uint64_t more_tensors) {
    TensorAim *kept = &session->aims[aim];
    return (kept->tensors += more_tensors) + 1 >= kept->nth && kept->fired < kept->times;
}

void aim_open(unsigned aim, bool is_in_backward) {
    if (is_in_backward)
        of_backward = aim + 1;
    else
        of_thread = aim + 1;
}

void aim_close(void) {
    if (of_thread)
        of_thread = 0;
    else
        of_backward = 0;
}

bool aim_is_open(unsigned aim) {
    return of_thread == aim + 1 || of_backward == aim + 1;
}

void aim_note_firing(unsigned aim) {
    aimed_session->aims[aim].fired++;
}
