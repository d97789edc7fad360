#include "core/api/errors.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/secrets.h"
#include "core/store/trace_private.h"
#include "core/store/varint.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool load_ops(Trace *trace) {
    Database *database = &trace->database;
    sqlite3_stmt *rows = database_bind(database, "SELECT id, symbol FROM op_rows", "");
    for (size_t count = 0; database_step(database, rows); count++) {
        int64_t id = sqlite3_column_int64(rows, 0);
        const ApiVariant *variant = api_find_variant(column_text(rows, 1));
        if (id < 1 || id >= TRACE_MAX_OPS || count >= TRACE_MAX_OPS)
            return database_damaged(database, "its list of functions is malformed");
        if (!variant || !variant->call->hooked) {
            database->failed = true;
            return PROBLEM(&database->failure,
                           "%s is from a newer cufault: it has calls to %.80s, which this one does not know",
                           database->path, column_text(rows, 1));
        }
        trace->ops[id] = variant;
    }
    return !database->failed;
}

Trace *trace_open_as_is(const char *path, bool writable, Problem *problem) {
    Trace *trace = heap_zeroed(sizeof *trace);
    if (database_open(&trace->database, &trace_format, path, writable) && load_ops(trace)) {
        trace->has_arguments = database_has_table(&trace->database, "argument_rows") &&
                               SQL(&trace->database, "SELECT 1 FROM argument_rows LIMIT 1", "");
        return trace;
    }
    *problem = trace->database.failure;
    trace_close(trace);
    return NULL;
}

Trace *trace_open(const char *path, Problem *problem) {
    Trace *trace = trace_open_as_is(path, false, problem);
    if (!trace)
        return NULL;
    if (SQL(&trace->database, "SELECT 1 FROM fact_rows WHERE run = 1 AND key = 'state' AND value = 'recording'", ""))
        problem_describe(problem, "%s is unfinished, because its recorder was killed; run: cufault repair %s", path,
                         path);
    else if (trace_check(trace, problem))
        return trace;
    trace_close(trace);
    return NULL;
}

static void forget_stack(Stack *stack) {
    for (size_t i = 0; i < stack->count; i++)
        frame_end(&stack->frames[i]);
    stack->count = stack->site = 0;
}

void trace_close(Trace *trace) {
    if (!trace)
        return;
    forget_stack(&trace->stack);
    index_free_objects(&trace->places, place_end);
    own_code_forget(&trace->own);
    free((char *)trace->own.working_folder);
    free((char *)trace->own.globs);
    database_close(&trace->database);
    free(trace->command);
    free(trace);
}

bool trace_check(const Trace *trace, Problem *problem) {
    if (trace->database.failed)
        *problem = trace->database.failure;
    return !trace->database.failed;
}

int64_t trace_next_run(Trace *trace, int64_t after) {
    int64_t run = SQL(&trace->database, "SELECT run FROM fact_rows WHERE run > ? ORDER BY run LIMIT 1", "i", after);
    return run > after ? run : 0;
}

void trace_facts(Trace *trace, int64_t run, Facts *facts) {
    Database *database = &trace->database;
    sqlite3_stmt *rows = database_bind(database, "SELECT key, value FROM fact_rows WHERE run = ? LIMIT 8193", "i", run);
    for (size_t count = 1, bytes = 0; database_step(database, rows); count++) {
        bytes += (size_t)sqlite3_column_bytes(rows, 0) + (size_t)sqlite3_column_bytes(rows, 1);
        if (count > TRACE_MAX_FACTS || bytes > 16 * MiB)
            database_damaged(database, "it has more facts about a run than cufault ever writes");
        else
            facts_set_masked(facts, fact_named(column_text(rows, 0)), column_text(rows, 1));
    }
}

#define SELECT_PROCESS "SELECT id, run, pid, parent_pid, coalesce(rank, -1), is_fork, command FROM process_rows WHERE "
#define SELECT_THREAD "SELECT id, process, number, tid, name FROM thread_rows WHERE "

static bool read_process(Trace *trace, sqlite3_stmt *row, int64_t above, TraceProcess *process) {
    if (!database_step(&trace->database, row))
        return false;
    free(trace->command);
    trace->command = secrets_masked(column_text(row, 6));
    *process = (TraceProcess){sqlite3_column_int64(row, 0),
                              sqlite3_column_int64(row, 1),
                              sqlite3_column_int64(row, 2),
                              sqlite3_column_int64(row, 3),
                              sqlite3_column_int64(row, 4),
                              sqlite3_column_int64(row, 5) != 0,
                              trace->command};
    return process->id > above || database_damaged(&trace->database, "its processes are out of order");
}

static bool read_thread(Trace *trace, sqlite3_stmt *row, int64_t above, TraceThread *thread) {
    if (!database_step(&trace->database, row))
        return false;
    *thread = (TraceThread){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2),
                            sqlite3_column_int64(row, 3), column_text(row, 4)};
    return (thread->id > above && thread->process > 0) || database_damaged(&trace->database, "a thread is malformed");
}

bool trace_next_process(Trace *trace, TraceProcess *process) {
    sqlite3_stmt *row = database_bind(&trace->database, SELECT_PROCESS "id > ? ORDER BY id", "i", process->id);
    return read_process(trace, row, process->id, process);
}

bool trace_next_thread(Trace *trace, TraceThread *thread) {
    sqlite3_stmt *row = database_bind(&trace->database, SELECT_THREAD "id > ? ORDER BY id", "i", thread->id);
    return read_thread(trace, row, thread->id, thread);
}

bool trace_process(Trace *trace, int64_t id, TraceProcess *process) {
    return read_process(trace, database_bind(&trace->database, SELECT_PROCESS "id = ?", "i", id), 0, process) ||
           database_damaged(&trace->database, "a thread belongs to no process");
}

bool trace_thread(Trace *trace, int64_t id, TraceThread *thread) {
    __typeof__(&trace->recent_threads[0]) recent =
        &trace->recent_threads[(uint64_t)id % COUNT_OF(trace->recent_threads)];
    if (!id || recent->id != id) {
        if (!read_thread(trace, database_bind(&trace->database, SELECT_THREAD "id = ?", "i", id), 0, &recent->thread))
            return database_damaged(&trace->database, "a call belongs to no thread");
        snprintf(recent->name, sizeof recent->name, "%s", recent->thread.name);
        recent->thread.name = recent->name;
        recent->id = id;
    }
    *thread = recent->thread;
    return true;
}

const char *trace_text(Trace *trace, int64_t id) {
    sqlite3_stmt *row = id ? database_bind(&trace->database, "SELECT text FROM text_rows WHERE id = ?", "i", id) : NULL;
    return database_step(&trace->database, row) ? column_text(row, 0) : "";
}

static char *copy_text(Trace *trace, sqlite3_stmt *row, int column) {
    return heap_format("%.*s", PACK_MAX_TEXT, trace_text(trace, sqlite3_column_int64(row, column)));
}

static void add_own_globs(Trace *trace, const char *globs) {
    OWNED char *earlier = (char *)trace->own.globs;
    trace->own.globs = heap_format("%s%s%s", earlier, *earlier && *globs ? "\n" : "", globs);
}

OwnCode *trace_own_code(Trace *trace) {
    Database *database = &trace->database;
    if (trace->own.globs)
        return &trace->own;
    trace->own = (OwnCode){.globs = heap_copy(""), .working_folder = getcwd(NULL, 0)};
    sqlite3_stmt *rows =
        database_bind(database, "SELECT DISTINCT substr(value, 1, 4096) FROM fact_rows WHERE key = 'own' LIMIT 16", "");
    while (database_step(database, rows))
        add_own_globs(trace, column_text(rows, 0));
    return &trace->own;
}

void trace_claim_as_own(Trace *trace, const char *globs) {
    own_code_forget(trace_own_code(trace));
    add_own_globs(trace, globs);
    forget_stack(&trace->stack);
    index_free_objects(&trace->places, place_end);
    memset(trace->recent_places, 0, sizeof trace->recent_places);
    trace->stack_id = 0;
}

const Stack *trace_stack(Trace *trace, int64_t id) {
    Database *database = &trace->database;
    Stack *stack = &trace->stack;
    if (id == trace->stack_id)
        return stack;
    forget_stack(stack);
    trace->stack_id = id;
    sqlite3_stmt *rows =
        database_bind(database,
                      "SELECT module, function, file, offset, line FROM frame_rows CROSS JOIN location_rows"
                      " ON id = location WHERE stack = ? ORDER BY depth",
                      "i", id);
    while (stack->count < COUNT_OF(stack->frames) && database_step(database, rows))
        stack->frames[stack->count++] = (Frame){.module = copy_text(trace, rows, 0),
                                                .function = copy_text(trace, rows, 1),
                                                .file = copy_text(trace, rows, 2),
                                                .offset = (uint64_t)sqlite3_column_int64(rows, 3),
                                                .line = (uint32_t)sqlite3_column_int64(rows, 4)};
    uint64_t site = (uint64_t)SQL(database, "SELECT site FROM stack_rows WHERE id = ?", "i", id);
    stack->site = site < stack->count ? site : 0;
    own_code_mark(trace_own_code(trace), stack);
    return stack;
}

const Place *trace_place(Trace *trace, int64_t stack) {
    __typeof__(&trace->recent_places[0]) recent =
        &trace->recent_places[(uint64_t)stack % COUNT_OF(trace->recent_places)];
    if (recent->place && recent->stack == stack)
        return recent->place;
    Place *place = index_object(&trace->places, (uint64_t)stack, sizeof *place);
    if (!place->text)
        *place = place_of(trace_stack(trace, stack), trace_own_code(trace));
    recent->stack = stack;
    return recent->place = place;
}

const char *trace_place_text(Trace *trace, int64_t stack) {
    return trace_place(trace, stack)->depth ? trace_place(trace, stack)->text : "an unknown place";
}

char *trace_lead_text(Trace *trace, int64_t stack) {
    const Place *place = trace_place(trace, stack);
    return heap_format("%.*s", place->depth ? place->lead_length : -1, trace_place_text(trace, stack));
}

void trace_doubts(Trace *trace, Doubts *doubts) {
    for (int64_t run = 0; (run = trace_next_run(trace, run));) {
        Facts facts = {0};
        trace_facts(trace, run, &facts);
        doubts_from_facts(doubts, &facts, run);
        facts_free(&facts);
    }
    /* Traces from before there were doubt facts can be empty too. */
    if (!doubts->count && !SQL(&trace->database, "SELECT 1 FROM call_rows LIMIT 1", ""))
        doubts_note(doubts, DOUBT_NO_CALLS, "");
}

void trace_seek(Trace *trace, uint64_t first_seq) {
    trace->last_seq = first_seq ? first_seq - 1 : 0;
    trace->calls_ended = false;
    trace->calls =
        database_bind(&trace->database,
                      "SELECT c.seq, thread, op, result, start_ns, duration_ns, stack, kernel, args, r.seq"
                      " FROM call_rows c LEFT JOIN remark_rows r ON r.seq = c.seq WHERE c.seq >= ? ORDER BY c.seq",
                      "i", first_seq > INT64_MAX ? INT64_MAX : (int64_t)first_seq);
}

static uint64_t column_amount(sqlite3_stmt *row, int column) {
    int64_t value = sqlite3_column_int64(row, column);
    return value < 0 ? 0 : (uint64_t)value;
}

static const TraceRemark *read_remark(Trace *trace, int64_t seq) {
    Database *database = &trace->database;
    sqlite3_stmt *row = database_bind(database,
                                      "SELECT injection, rule, link, device, free, total, log, repeats, last_end_ns"
                                      " FROM remark_rows WHERE seq = ?",
                                      "i", seq);
    if (!database_step(database, row))
        return NULL;
    TraceRemark *remark = &trace->remark;
    *remark =
        (TraceRemark){.injection = column_amount(row, 0) < INJECTION_COUNT ? column_amount(row, 0) : INJECTION_NONE,
                      .rule = column_text(row, 1),
                      .link = column_amount(row, 2),
                      .has_reading = sqlite3_column_type(row, 5) == SQLITE_INTEGER,
                      .device = sqlite3_column_int(row, 3),
                      .free_bytes = column_amount(row, 4),
                      .total_bytes = column_amount(row, 5),
                      .log = column_text(row, 6),
                      .repeats = column_amount(row, 7),
                      .last_end_ns = column_amount(row, 8)};
    if (remark->injection == INJECTION_DELIVERED)
        remark->origin = (uint64_t)SQL(database, "SELECT seq FROM remark_rows WHERE injection = 2 AND link = ?", "i",
                                       (int64_t)remark->link);
    return remark;
}

static bool malformed(Trace *trace, const char *what) {
    OWNED char *text = heap_format("the call after number %" PRIu64 " has %s", trace->last_seq, what);
    return database_damaged(&trace->database, text);
}

bool trace_next_call(Trace *trace, TraceCall *row) {
    if (!trace->calls)
        trace_seek(trace, 0);
    sqlite3_stmt *columns = trace->calls;
    if (trace->calls_ended || !database_step(&trace->database, columns)) {
        trace->calls_ended = true; /* SQLite would start again. */
        return false;
    }
    int result_type = sqlite3_column_type(columns, 3);
    uint64_t op = column_amount(columns, 2);
    row->seq = column_amount(columns, 0);
    if (row->seq <= trace->last_seq)
        return malformed(trace, "a number out of order");
    if (op >= TRACE_MAX_OPS || !trace->ops[op])
        return malformed(trace, "no function");
    if (result_type != SQLITE_INTEGER && result_type != SQLITE_NULL)
        return malformed(trace, "a result that is not an integer");
    const unsigned char *bytes = sqlite3_column_blob(columns, 8);
    row->words = trace->words;
    row->word_count =
        varints_decode(bytes, bytes ? (size_t)sqlite3_column_bytes(columns, 8) : 0, trace->words, PACK_MAX_WORDS);
    if (row->word_count == SIZE_MAX || !call_unpack(trace->ops[op], trace->words, row->word_count, &row->call))
        return malformed(trace, "malformed arguments");
    row->thread = sqlite3_column_int64(columns, 1);
    row->finished = result_type == SQLITE_INTEGER;
    row->result = error_from_code(trace->ops[op]->call->library, sqlite3_column_int(columns, 3));
    row->start_ns = column_amount(columns, 4);
    row->duration_ns = column_amount(columns, 5);
    row->stack = sqlite3_column_int64(columns, 6);
    row->kernel = sqlite3_column_int64(columns, 7);
    row->remark = sqlite3_column_int64(columns, 9) ? read_remark(trace, (int64_t)row->seq) : NULL;
    row->dropped_before = row->seq - trace->last_seq - 1;
    trace->last_seq = row->seq;
    return !trace->database.failed;
}

bool trace_kernel_arguments(Trace *trace, const TraceCall *row, KernelArguments *arguments) {
    if (!trace->has_arguments || !api_runs_kernel(row->call.variant->call))
        return false;
    sqlite3_stmt *found = database_bind(
        &trace->database, "SELECT is_complete, pointers FROM argument_rows WHERE seq = ?", "i", (int64_t)row->seq);
    if (!database_step(&trace->database, found))
        return false;
    uint64_t words[MOST_KERNEL_POINTERS][3];
    const unsigned char *bytes = sqlite3_column_blob(found, 1);
    size_t count = varints_decode(bytes, bytes ? (size_t)sqlite3_column_bytes(found, 1) : 0, (uint64_t *)words,
                                  sizeof words / sizeof(uint64_t));
    if (count == SIZE_MAX || count % 3)
        return database_damaged(&trace->database, "the parameters of a launch are malformed");
    arguments->is_complete = sqlite3_column_int(found, 0) != 0;
    arguments->count = (uint32_t)(count / 3);
    for (size_t i = 0; i < arguments->count; i++)
        arguments->pointers[i] = (KernelPointer){(uint32_t)words[i][0], (uint32_t)words[i][1], words[i][2]};
    return true;
}

int64_t trace_next_stack(Trace *trace, int64_t id) {
    return SQL(&trace->database, "SELECT id FROM stack_rows WHERE id > ? ORDER BY id LIMIT 1", "i", id);
}

uint64_t trace_last_start_ns(Trace *trace) {
    return (uint64_t)SQL(&trace->database, "SELECT max(start_ns, 0) FROM call_rows ORDER BY seq DESC LIMIT 1", "");
}

uint64_t trace_next_unreleased(Trace *trace, uint64_t seq) {
    int64_t next = SQL(&trace->database,
                       "SELECT acquired FROM holding_rows CROSS JOIN call_rows c ON c.seq = acquired CROSS JOIN "
                       "op_rows o ON o.id = c.op"
                       " WHERE acquired > ? AND released IS NULL AND o.acquires != 'global' ORDER BY acquired LIMIT 1",
                       "i", (int64_t)seq);
    return next > (int64_t)seq ? (uint64_t)next : 0;
}

bool trace_only_stretch(Trace *trace, TraceStretch *stretch) {
    Database *database = &trace->database;
    if (SQL(database, "SELECT count(*) FROM thread_rows", "") != 1)
        return false;
    int64_t first = SQL(database, "SELECT min(seq) FROM call_rows", "");
    *stretch = (TraceStretch){SQL(database, "SELECT id FROM thread_rows", ""), (uint64_t)first,
                              (uint64_t)SQL(database, "SELECT max(seq) FROM call_rows", ""),
                              (uint64_t)SQL(database, "SELECT count(*) FROM call_rows", "")};
    return first > 0;
}

bool trace_next_stretch(Trace *trace, TraceStretch *stretch) {
    Database *database = &trace->database;
    if (!trace->stretches) {
        trace->stretches = database_bind(database, "SELECT seq, thread FROM call_rows ORDER BY seq", "");
        trace->stretches_ended = !database_step(database, trace->stretches);
    }
    sqlite3_stmt *columns = trace->stretches;
    if (trace->stretches_ended) {
        trace->stretches = NULL;
        return false;
    }
    *stretch = (TraceStretch){sqlite3_column_int64(columns, 1), column_amount(columns, 0), 0, 0};
    do {
        stretch->last_seq = column_amount(columns, 0);
        stretch->count++;
        trace->stretches_ended = !database_step(database, columns);
        if (!stretch->last_seq || (!trace->stretches_ended && column_amount(columns, 0) <= stretch->last_seq))
            return database_damaged(database, "its calls are out of order");
    } while (!trace->stretches_ended && sqlite3_column_int64(columns, 1) == stretch->thread);
    return true;
}
