/* Reading a trace, which may come from anyone. Memory does not grow with the number of calls.
 *
 * A function that meets damage returns false or nothing, and trace_check then says what it was. Text that a function
 * returns lasts until the same function is next called. */
#pragma once

#include "core/common/facts.h"
#include "core/common/problem.h"
#include "core/place/place.h"
#include "core/session/doubts.h"
#include "core/store/rows.h"

enum { TRACE_MAX_FACTS = 8192 };

typedef struct Trace Trace;

/* Refuses a trace that is still being recorded, or that needs repair. */
Trace *trace_open(const char *path, Problem *problem);
void trace_close(Trace *trace);
bool trace_check(const Trace *trace, Problem *problem);

/* The lowest run number above `after`, or 0. */
int64_t trace_next_run(Trace *trace, int64_t after);
void trace_facts(Trace *trace, int64_t run, Facts *facts);

/* Those of all its runs. `doubts` starts empty. */
void trace_doubts(Trace *trace, Doubts *doubts);

/* The row with the lowest id above the one passed in. */
bool trace_next_process(Trace *trace, TraceProcess *process);
bool trace_next_thread(Trace *trace, TraceThread *thread);

bool trace_process(Trace *trace, int64_t id, TraceProcess *process);
bool trace_thread(Trace *trace, int64_t id, TraceThread *thread);
const char *trace_text(Trace *trace, int64_t id);

/* What counts as the program's own code: what --own said when the trace was recorded, and what is claimed here. */
OwnCode *trace_own_code(Trace *trace);
void trace_claim_as_own(Trace *trace, const char *globs);

/* Never NULL; stack 0 has no frames. */
const Stack *trace_stack(Trace *trace, int64_t id);

/* The first stack after that one, or 0. */
int64_t trace_next_stack(Trace *trace, int64_t id);

/* What it means. Both last as long as the trace, and the second is never "". */
const Place *trace_place(Trace *trace, int64_t stack);
const char *trace_place_text(Trace *trace, int64_t stack);

/* The first part of that text. The caller frees it. */
char *trace_lead_text(Trace *trace, int64_t stack);

/* Calls are read in order, from the start or from the last seek. The caller may change what `row->call` points to. */
void trace_seek(Trace *trace, uint64_t first_seq);
bool trace_next_call(Trace *trace, TraceCall *row);

/* False unless the call names a kernel whose parameters were noted. */
bool trace_kernel_arguments(Trace *trace, const TraceCall *row, KernelArguments *arguments);

/* When the last call began; or 0. */
uint64_t trace_last_start_ns(Trace *trace);

/* The first call after `seq` that acquired memory which was never released, or 0. A module's variables do not count. */
uint64_t trace_next_unreleased(Trace *trace, uint64_t seq);

/* Consecutive calls of one thread. */
typedef struct {
    int64_t thread;
    uint64_t first_seq, last_seq, count;
} TraceStretch;

/* All calls, without a pass over them. False unless there are some, and the trace has just one thread. */
bool trace_only_stretch(Trace *trace, TraceStretch *stretch);

/* A quick pass over the calls that decodes none of them. After the last stretch it starts again. */
bool trace_next_stretch(Trace *trace, TraceStretch *stretch);
