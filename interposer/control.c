/* The other end of cufault.h. */
#include "core/api/entry.h"
#include "core/common/heap.h"
#include "core/common/shelter.h"
#include "include/cufault.h"
#include "injector/injector.h"
#include "injector/late_rules.h"
#include "injector/leak_watch.h"
#include "interposer/dispatch.h"
#include "interposer/real_driver.h"
#include "recorder/ticks.h"

typedef struct {
    int request;
    const char *text;
    long number, answer;
} Control;

static _Thread_local Problem *last_error;

static void keep_error(const Problem *problem) {
    if (!last_error)
        last_error = heap_zeroed(sizeof *problem);
    *last_error = *problem;
}

static long ask_injector(const Control *control) {
    Problem problem;
    long answer = 0;
    switch (control->request) {
    case CUFAULT_ARM:
        if ((answer = late_rules_arm(control->text, &problem)) < 0)
            keep_error(&problem);
        return answer;
    case CUFAULT_FIRED:
        return late_rules_fired(control->number);
    case CUFAULT_DISARM:
        return late_rules_disarm(control->number);
    case CUFAULT_WATCH_LEAKS:
        injector_count_memory();
        return leak_watch_begin();
    case CUFAULT_LEAKS:
        if (control->number && (answer = leak_watch_end(control->number, &problem)))
            keep_error(&problem);
        return answer;
    default:
        return 0;
    }
}

/* Under record the program goes as it does outside cufault. Where a run is judged, 0 would say that nothing leaked. */
static long watch_leaks(const Session *session, const Control *control) {
    if (session->injects && (session->records || session->needs_stacks) && dispatch_start_injecting())
        return ask_injector(control);
    if (!session->injects || control->request == CUFAULT_WATCH_LEAKS)
        return 0;
    keep_error(&(Problem){"no leaks were looked for; that needs cufault check, sweep, or inject --from-program"});
    return -1;
}

static long answer_control(const Control *control) {
    Session *session = real_driver()->session;
    if (!session || !control->text)
        return 0;
    switch (control->request) {
    case CUFAULT_PRESENT: /* Under a plain `cufault sim` the interposer is there only for the adapters. */
        return session->records || session->injects || session->plays_results;
    case CUFAULT_CAN_INJECT:
        return session->injects && !session->only_counts;
    case CUFAULT_COUNTS_MEMORY:
        return session->program_arms;
    case CUFAULT_MARK:
        session_mark(session, control->text, ticks_ordered(session->uses_tsc));
        return 0;
    case CUFAULT_LAST_ERROR:
        return last_error ? (long)last_error->text : 0;
    case CUFAULT_WATCH_LEAKS:
    case CUFAULT_LEAKS:
        return watch_leaks(session, control);
    default:
        return session->injects && !session->only_counts && dispatch_start_injecting() ? ask_injector(control) : 0;
    }
}

static void take_control(void *argument) {
    Control *control = argument;
    control->answer = answer_control(control);
}

API_EXPORT long cufault_control(int request, const char *text, long number) {
    Control control = {request, text, number, 0};
    shelter_run(take_control, &control);
    return control.answer;
}
