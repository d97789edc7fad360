#include "tool/analysis/sequences.h"

#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/model/tracker.h"

#include <stdlib.h>

enum { NEVER_RETURNED = INT32_MIN };

typedef struct {
    const Ledger *ledger;
    uint64_t hash;
} Signer;

/* An address counts as the kind and size of what it is in, and its place there. */
static uint64_t describe_address(const Ledger *ledger, uint64_t address) {
    for (ApiKind kind = KIND_MEMORY; kind <= KIND_RESERVATION; kind++) {
        const LedgerEntry *entry = ledger_find(ledger, kind, address);
        if (entry)
            return hash_word(hash_word(kind * 8 + entry->memory, entry->size), address - entry->start);
    }
    return address != 0;
}

/* A stream counts as which of its thread's it is. One that a thread makes again and again keeps its number. */
static uint64_t describe_stream(const Ledger *ledger, uint64_t stream) {
    const LedgerEntry *entry = ledger_find(ledger, KIND_STREAM, stream);
    return UINT64_MAX - (entry ? entry->value : 0);
}

static bool sign_field(const ApiField *field, void *at, void *context) {
    Signer *signer = context;
    uint64_t value = field_load(field, at);
    if (field->role == API_ADDRESS || field->role == API_POINTER)
        value = describe_address(signer->ledger, value);
    else if (field->role == API_OBJECT && field->kind == KIND_STREAM && value > (uintptr_t)CU_STREAM_PER_THREAD)
        value = describe_stream(signer->ledger, value);
    else if (field->role == API_OBJECT)
        value = field->kind == KIND_DESCRIPTOR || value > (uintptr_t)CU_STREAM_PER_THREAD ? UINT64_MAX : value;
    else if (field->role == API_HINT || field->role == API_OPAQUE || field->role == API_TOKEN)
        value = value != 0;
    else if (field->role == API_TEXT) /* A path may have a temporary name, and a redacted trace has no text at all. */
        return true;
    signer->hash = hash_word(signer->hash, value);
    return true;
}

static uint64_t signature_of(Trace *trace, const TraceCall *row, const Tracker *tracker, Index *kernels) {
    const Call *call = &row->call;
    if (!index_get(kernels, (uint64_t)row->kernel))
        index_put(kernels, (uint64_t)row->kernel, hash_text(1, trace_text(trace, row->kernel)) | 1);
    Signer signer = {&tracker->ledger, hash_word(index_get(kernels, (uint64_t)row->kernel), call->variant->call->id)};
    for (unsigned arg = 0; arg < call->variant->arg_count; arg++)
        if (call->variant->args[arg].passing != API_OUT)
            call_visit(call, arg, sign_field, &signer);
    return signer.hash;
}

typedef struct {
    ContextStack contexts;
    size_t place; /* Of its sequence, from 1. */
    uint64_t streams;
} Thread;

static CallSequence *sequence_of(CallSequences *sequences, Thread *known, Trace *trace, const TraceThread *thread) {
    if (!known->place) {
        CallSequence sequence = {.name = hash_text(1, thread->name), .number = thread->number};
        TraceProcess process = {0};
        trace_process(trace, thread->process, &process);
        sequence.rank = process.rank;
        APPEND(sequences->sequences, sequences->count) = sequence;
        known->place = sequences->count;
    }
    return &sequences->sequences[known->place - 1];
}

static void clear_tracker(void *tracker) {
    tracker_clear(tracker);
}

CallSequences sequences_read(Trace *trace) {
    CallSequences sequences = {0};
    Index threads = {0};
    Index trackers = {0};
    Index kernels = {0};
    TraceThread thread;
    trace_seek(trace, 0);
    for (TraceCall row; trace_next_call(trace, &row) && trace_thread(trace, row.thread, &thread);) {
        const ApiCall *api = row.call.variant->call;
        if ((api->call_class == CLASS_POLL && !trace_call_failed(&row)) ||
            (row.result == CUDA_ERROR_DEINITIALIZED && !trace_call_failed(&row)))
            continue;
        Thread *known = index_object(&threads, (uint64_t)thread.id, sizeof *known);
        Tracker *tracker = index_object(&trackers, (uint64_t)thread.process, sizeof *tracker);
        CallSequence *sequence = sequence_of(&sequences, known, trace, &thread);
        SequenceItem item = {signature_of(trace, &row, tracker, &kernels), row.seq,
                             row.finished ? row.result : NEVER_RETURNED, (uint16_t)api->id};
        APPEND(sequence->items, sequence->count) = item;
        sequence->whole = hash_word(hash_word(sequence->whole, item.signature), (uint64_t)item.result);
        LedgerEntry *made =
            trace_call_succeeded(&row) ? tracker_apply(tracker, &known->contexts, &row.call, row.seq) : NULL;
        if (made && made->kind == KIND_STREAM)
            made->value = ++known->streams;
        known->streams -= api->id == API_cuStreamDestroy && known->streams;
    }
    index_free_objects(&threads, context_stack_clear);
    index_free_objects(&trackers, clear_tracker);
    index_clear(&kernels);
    return sequences;
}

void sequences_free(CallSequences *sequences) {
    for (size_t i = 0; i < sequences->count; i++)
        free(sequences->sequences[i].items);
    free(sequences->sequences);
}
