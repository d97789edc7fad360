/* Writing a trace. Nothing reaches the file for good until a commit. After a failure everything is ignored until
 * writer_abandon_uncommitted. */
#pragma once

#include "core/store/reader.h"

typedef struct TraceWriter TraceWriter;

/* Says beforehand whether writer_create would refuse the path. */
bool writer_check_path(const char *path, bool replaces, Problem *problem);
TraceWriter *writer_create(const char *path, bool replaces, Problem *problem);

/* Continues a trace from its last commit. */
TraceWriter *writer_reopen(const char *path, Problem *problem);

/* What has been written, for reading. */
Trace *writer_trace(TraceWriter *writer);

void writer_set_fact(TraceWriter *writer, int64_t run, FactKey key, const char *value);
void writer_set_facts(TraceWriter *writer, int64_t run, const Facts *facts);
void writer_remove_fact(TraceWriter *writer, int64_t run, FactKey key);

/* Adding a process, thread, text or stack again changes nothing. The last three return its id. */
void writer_add_process(TraceWriter *writer, const TraceProcess *process);
int64_t writer_add_thread(TraceWriter *writer, const TraceThread *thread);
int64_t writer_add_text(TraceWriter *writer, const char *text);
int64_t writer_add_stack(TraceWriter *writer, uint64_t key, const Stack *stack);
int64_t writer_find_stack(TraceWriter *writer, uint64_t key);

/* `row->seq` is one more than the last, but for any that were dropped in between. */
void writer_add_call(TraceWriter *writer, const TraceCall *row);
void writer_add_arguments(TraceWriter *writer, uint64_t seq, const KernelArguments *arguments);
void writer_set_repeats(TraceWriter *writer, uint64_t seq, uint64_t repeats, uint64_t last_end_ns);

typedef struct {
    uint64_t acquired, released; /* Calls; `released` is 0 for what was still held at the end. */
    uint64_t address, size;
    int device;
} TraceHolding;

void writer_add_holding(TraceWriter *writer, const TraceHolding *holding);

/* How far each spool lane has been stored, committed together with its calls. */
typedef struct {
    uint64_t position;
    int64_t thread;
} LaneProgress;

void writer_set_progress(TraceWriter *writer, uint32_t lane, LaneProgress progress);
LaneProgress writer_progress(TraceWriter *writer, uint32_t lane);

uint64_t writer_last_seq(TraceWriter *writer);

/* Deletes those calls with their remarks, and the lifetimes of what they acquired. The last call must stay. */
void writer_drop_calls(TraceWriter *writer, uint64_t first, uint64_t last);

/* Both commit. The first shrinks the file to what is in it, and the second writes the same to a new one. */
void writer_compact(TraceWriter *writer);
bool writer_copy(TraceWriter *writer, const char *path, Problem *problem);

/* The size that the file would have after a commit. */
uint64_t writer_size(TraceWriter *writer);

bool writer_commit(TraceWriter *writer, Problem *problem);

/* Goes back to the last commit, and frees enough room inside the file for a few facts, even on a full disk. */
void writer_abandon_uncommitted(TraceWriter *writer);

/* Commits, drops what only a recording in progress needs, and syncs. */
bool writer_finish(TraceWriter *writer, Problem *problem);
void writer_skip_sync(TraceWriter *writer);

/* Whether its path no longer leads to it. */
bool writer_file_is_gone(TraceWriter *writer);
void writer_close(TraceWriter *writer);
