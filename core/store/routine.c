#include "core/store/routine.h"

#include "core/store/trace_private.h"

/* How far to look for a thread's next calls. The runtime may load a few thousand modules before it gets back to one. */
enum { MOST_ROWS_AHEAD = 10000 };

typedef struct {
    const ApiCall *api; /* NULL if there is none. */
    int result;
    bool follows_new_context;
} NextCall;

/* The thread's next call that is not there only to set up, load or ask. */
static NextCall next_real_call(Trace *trace, const TraceCall *row) {
    Database *database = &trace->database;
    NextCall next = {0};
    sqlite3_stmt *rows = database_bind(
        database, "SELECT op, result FROM call_rows WHERE seq > ?1 AND seq <= ?1 + ?2 AND thread = ?3 ORDER BY seq",
        "iii", (int64_t)row->seq, (int64_t)MOST_ROWS_AHEAD, row->thread);
    while (!next.api && database_step(database, rows)) {
        uint64_t op = (uint64_t)sqlite3_column_int64(rows, 0);
        if (op >= TRACE_MAX_OPS || !trace->ops[op])
            break;
        const ApiCall *api = trace->ops[op]->call;
        next.follows_new_context |= api->id == API_cuCtxSetCurrent || api->id == API_cuDevicePrimaryCtxRetain;
        next.result = sqlite3_column_int(rows, 1);
        if (api == row->call.variant->call || !api_is_preparation(api))
            next.api = api;
    }
    sqlite3_reset(rows);
    return next;
}

bool trace_call_is_probe(Trace *trace, const TraceCall *row) {
    const ApiCall *api = row->call.variant->call;
    /* Opening a process's own IPC handle is INVALID_CONTEXT too, and the runtime passes that on. */
    if (!api_lacks_context(row->result) || trace_call_injected(row) || api->call_class == CLASS_SHARE)
        return false;
    const Place *place = trace_place(trace, row->stack);
    if (place->is_through_runtime && row->result == CUDA_ERROR_INVALID_CONTEXT)
        return true;
    if (place->is_known_direct)
        return false;
    /* A runtime that was linked in and stripped, as cuBLAS's is, shows only by what it does next. */
    NextCall next = next_real_call(trace, row);
    return next.api == api && next.follows_new_context && next.result != row->result;
}

static bool ended_well(Trace *trace, int64_t thread) {
    return SQL(
        &trace->database,
        "SELECT value = 0 FROM thread_rows t JOIN process_rows p ON p.id = t.process JOIN fact_rows f ON f.run = "
        "p.run WHERE t.id = ? AND key = 'exit_status'",
        "i", thread);
}

static bool is_fabric_probe(Trace *trace, const TraceCall *row) {
    if (row->result != CUDA_ERROR_NOT_PERMITTED || !call_asks_for_fabric(&row->call))
        return false;
    NextCall next = next_real_call(trace, row);
    return (next.api && api_is_progress(next.api)) || ended_well(trace, row->thread);
}

bool trace_call_is_routine(Trace *trace, const TraceCall *row) {
    if (!row->finished || !result_may_be_routine(row->result) || trace_call_injected(row))
        return false;
    if (row->result == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE || row->result == NVML_INSUFFICIENT_SIZE)
        return true;
    return row->result == CUDA_ERROR_DEINITIALIZED || trace_call_is_probe(trace, row) || is_fabric_probe(trace, row);
}
