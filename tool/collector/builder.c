#include "tool/collector/builder.h"

#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/model/tracker.h"
#include "core/stacks/symbols.h"

#include <stdlib.h>

typedef struct {
    ContextStack contexts;
    size_t process;
} Thread;

struct Builder {
    TraceWriter *writer;
    Tracker *processes;
    Thread *threads;
    size_t process_count, thread_count;
    Index process_places, thread_places; /* From an id to its place in the array, counted from 1. */
    uint64_t last_seq, releasing_seq, live_count;
    bool is_recalling;
};

static void write_holding(const LedgerEntry *entry, void *listener) {
    Builder *builder = listener;
    if (!api_kind_is_memory(entry->kind) || !entry->seq)
        return;
    builder->live_count--;
    if (!builder->is_recalling)
        writer_add_holding(builder->writer, &(TraceHolding){entry->seq, builder->releasing_seq, entry->start,
                                                            entry->size, entry->device});
}

static Thread *thread_of(Builder *builder, int64_t process, int64_t thread) {
    uint64_t place = index_get(&builder->thread_places, (uint64_t)thread);
    if (place)
        return &builder->threads[place - 1];
    if (!index_get(&builder->process_places, (uint64_t)process)) {
        APPEND(builder->processes, builder->process_count) =
            (Tracker){.on_release = write_holding, .listener = builder};
        index_put(&builder->process_places, (uint64_t)process, builder->process_count);
    }
    APPEND(builder->threads, builder->thread_count) =
        (Thread){.process = index_get(&builder->process_places, (uint64_t)process) - 1};
    index_put(&builder->thread_places, (uint64_t)thread, builder->thread_count);
    return &builder->threads[builder->thread_count - 1];
}

static int64_t kernel_name(const Tracker *tracker, uint64_t kernel) {
    const LedgerEntry *entry = ledger_find(&tracker->ledger, KIND_KERNEL, kernel);
    return entry ? (int64_t)entry->value : 0;
}

static void learn_kernel_name(Builder *builder, Tracker *tracker, const Call *call) {
    ApiCallId id = call->variant->call->id;
    int64_t name = 0;
    if (id == API_cuKernelGetFunction) {
        name = kernel_name(tracker, arg_original(call));
    } else if (id != API_cuModuleGetFunction && id != API_cuLibraryGetKernel) {
        return;
    } else if (call->args[call_find_arg(call, FIELD_symbol)]) {
        OWNED char *readable = symbols_demangle(as_pointer(call->args[call_find_arg(call, FIELD_symbol)]));
        name = writer_add_text(builder->writer, readable);
    }
    tracker_mention(tracker, KIND_KERNEL, arg_kernel(call))->value = (uint64_t)name;
}

static void follow(Builder *builder, int64_t process, TraceCall *row) {
    Thread *thread = thread_of(builder, process, row->thread);
    Tracker *tracker = &builder->processes[thread->process];
    ApiClass call_class = row->call.variant->call->call_class;
    builder->last_seq = builder->releasing_seq = row->seq;
    row->kernel = call_class == CLASS_LAUNCH ? kernel_name(tracker, arg_kernel(&row->call)) : 0;
    if (!trace_call_succeeded(row))
        return;
    if (call_class == CLASS_LOAD)
        learn_kernel_name(builder, tracker, &row->call);
    const LedgerEntry *acquired = tracker_apply(tracker, &thread->contexts, &row->call, row->seq);
    builder->live_count += acquired && api_kind_is_memory(acquired->kind);
}

Builder *builder_create(TraceWriter *writer) {
    Builder *builder = heap_zeroed(sizeof *builder);
    builder->writer = writer;
    builder->is_recalling = true;
    Trace *trace = writer_trace(writer);
    TraceCall row;
    TraceThread thread;
    while (trace_next_call(trace, &row) && trace_thread(trace, row.thread, &thread))
        follow(builder, thread.process, &row);
    builder->is_recalling = false;
    return builder;
}

void builder_add(Builder *builder, int64_t process, TraceCall *row) {
    row->seq = builder->last_seq + 1;
    follow(builder, process, row);
    writer_add_call(builder->writer, row);
}

uint64_t builder_last_seq(const Builder *builder) {
    return builder->last_seq;
}

uint64_t builder_live_count(const Builder *builder) {
    return builder->live_count;
}

void builder_finish(Builder *builder) {
    builder->releasing_seq = 0;
    for (size_t i = 0; i < builder->process_count; i++)
        tracker_clear(&builder->processes[i]);
    index_clear(&builder->process_places);
    index_clear(&builder->thread_places);
    free(builder->processes);
    for (size_t i = 0; i < builder->thread_count; i++)
        context_stack_clear(&builder->threads[i].contexts);
    free(builder->threads);
    free(builder);
}
