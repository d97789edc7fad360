#include "core/store/writer.h"

#include "core/api/errors.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/secrets.h"
#include "core/store/batch.h"
#include "core/store/trace_private.h"
#include "core/store/varint.h"

#include <stdlib.h>

struct TraceWriter {
    Trace *trace;
    Database *database;
    Batch calls, holdings;
    int64_t op_ids[API_VARIANT_COUNT];
    int64_t last_op;
    bool skips_sync;
};

static TraceWriter *begin(Trace *trace) {
    TraceWriter *writer = heap_zeroed(sizeof *writer);
    writer->trace = trace;
    writer->database = &trace->database;
    batch_begin(&writer->calls, writer->database, "call_rows", 9, true);
    batch_begin(&writer->holdings, writer->database, "holding_rows", 5, false);
    for (int64_t id = 1; id < TRACE_MAX_OPS; id++)
        if (trace->ops[id])
            writer->last_op = writer->op_ids[trace->ops[id]->index] = id;
    database_execute(writer->database, "BEGIN EXCLUSIVE");
    return writer;
}

bool writer_check_path(const char *path, bool replaces, Problem *problem) {
    return database_check_creatable(path, replaces, problem);
}

static void add_error_names(TraceWriter *writer, const ApiConstant *errors) {
    for (const ApiConstant *error = errors; error->name; error++)
        if (error->value)
            SQL(writer->database, "INSERT OR IGNORE INTO error_rows VALUES (?, ?)", "it", error->value,
                error_name((int)error->value).text);
}

TraceWriter *writer_create(const char *path, bool replaces, Problem *problem) {
    Trace *trace = heap_zeroed(sizeof *trace);
    if (!database_create(&trace->database, &trace_format, path, replaces)) {
        trace_check(trace, problem);
        trace_close(trace);
        return NULL;
    }
    TraceWriter *writer = begin(trace);
    add_error_names(writer, api_driver_errors);
    add_error_names(writer, api_nvml_errors);
    database_execute(writer->database, "INSERT INTO spare_rows VALUES (zeroblob(16384))");
    return writer;
}

TraceWriter *writer_reopen(const char *path, Problem *problem) {
    Trace *trace = trace_open_as_is(path, true, problem);
    return trace ? begin(trace) : NULL;
}

Trace *writer_trace(TraceWriter *writer) {
    return writer->trace;
}

void writer_set_fact(TraceWriter *writer, int64_t run, FactKey key, const char *value) {
    OWNED char *masked = fact_masked(key, value);
    SQL(writer->database,
        "INSERT OR REPLACE INTO fact_rows VALUES (?1, ?2,"
        " CASE WHEN CAST(CAST(?3 AS INTEGER) AS TEXT) = ?3 THEN CAST(?3 AS INTEGER) ELSE coalesce(?3, '') END)",
        "itt", run, key.name, masked);
}

void writer_set_facts(TraceWriter *writer, int64_t run, const Facts *facts) {
    for (size_t i = 0; i < facts->count; i++)
        writer_set_fact(writer, run, fact_named(facts->items[i].key), facts->items[i].value);
}

void writer_remove_fact(TraceWriter *writer, int64_t run, FactKey key) {
    SQL(writer->database, "DELETE FROM fact_rows WHERE run = ? AND key = ?", "it", run, key.name);
}

void writer_add_process(TraceWriter *writer, const TraceProcess *process) {
    OWNED char *command = secrets_masked(process->command);
    SQL(writer->database, "INSERT OR IGNORE INTO process_rows VALUES (?, ?, ?, ?, nullif(?, -1), ?, ?)", "iiiiiit",
        process->id, process->run, process->pid, process->parent_pid, process->rank, (int64_t)process->is_fork,
        command);
}

/* Runs an INSERT, and returns the id of its row. */
static int64_t insert(TraceWriter *writer, sqlite3_stmt *statement) {
    database_run(writer->database, statement);
    return writer->database->failed ? 0 : sqlite3_last_insert_rowid(writer->database->connection);
}

int64_t writer_add_thread(TraceWriter *writer, const TraceThread *thread) {
    OWNED char *name = secrets_masked(thread->name);
    Database *database = writer->database;
    int64_t id = SQL(database, "SELECT id FROM thread_rows WHERE process = ? AND number = ?", "ii", thread->process,
                     thread->number);
    return id ? id
              : insert(writer, database_bind(database, "INSERT INTO thread_rows VALUES (NULL, ?, ?, ?, ?)", "iiit",
                                             thread->process, thread->number, thread->tid, name));
}

int64_t writer_add_text(TraceWriter *writer, const char *text) {
    if (!*text)
        return 0;
    Database *database = writer->database;
    int64_t hash = (int64_t)hash_text(0, text);
    int64_t id = SQL(database, "SELECT id FROM text_rows WHERE hash = ?", "i", hash);
    return id ? id
              : insert(writer, database_bind(database, "INSERT INTO text_rows VALUES (NULL, ?, substr(?, 1, 4096))",
                                             "it", hash, text));
}

static int64_t add_location(TraceWriter *writer, const Frame *frame) {
    Database *database = writer->database;
    int64_t hash = (int64_t)frame_hash(0, frame);
    int64_t id = SQL(database, "SELECT id FROM location_rows WHERE hash = ?", "i", hash);
    if (id)
        return id;
    int64_t module = writer_add_text(writer, frame->module);
    int64_t function = writer_add_text(writer, frame->function);
    int64_t file = writer_add_text(writer, frame->file);
    return insert(writer, database_bind(database, "INSERT INTO location_rows VALUES (NULL, ?, ?, ?, ?, ?, ?)", "ininnn",
                                        hash, module, (int64_t)frame->offset, function, file, (int64_t)frame->line));
}

int64_t writer_find_stack(TraceWriter *writer, uint64_t key) {
    return SQL(writer->database, "SELECT id FROM stack_rows WHERE hash = ?", "i", (int64_t)key);
}

int64_t writer_add_stack(TraceWriter *writer, uint64_t key, const Stack *stack) {
    Database *database = writer->database;
    int64_t id = writer_find_stack(writer, key);
    if (id)
        return id;
    id = insert(writer, database_bind(database, "INSERT INTO stack_rows VALUES (NULL, ?, ?)", "ii", (int64_t)key,
                                      (int64_t)stack->site));
    const Frame *own = stack_own_frame(stack);
    for (size_t depth = 0; depth < stack->count; depth++) {
        int64_t location = add_location(writer, &stack->frames[depth]);
        SQL(database, "INSERT INTO frame_rows VALUES (?, ?, ?)", "iii", id, (int64_t)depth, location);
        if (&stack->frames[depth] == own)
            SQL(database, "INSERT INTO own_rows VALUES (?, ?)", "ii", id, location);
    }
    return id;
}

static int64_t op_id(TraceWriter *writer, const ApiVariant *variant) {
    int64_t *id = &writer->op_ids[variant->index];
    if (!*id) {
        const ApiCall *api = variant->call;
        *id = ++writer->last_op;
        writer->trace->ops[*id] = variant;
        SQL(writer->database, "INSERT INTO op_rows VALUES (?, ?, ?, ?, ?)", "itttt", *id, variant->symbol, api->name,
            api_class_name(api->call_class), api_acquired_name(variant));
    }
    return *id;
}

/* SQL integers are signed. The exact value of an absurd size is still in the call's arguments. */
static int64_t clamped(uint64_t amount) {
    return amount > INT64_MAX ? INT64_MAX : (int64_t)amount;
}

static void add_remark(TraceWriter *writer, uint64_t seq, const TraceRemark *remark) {
    OWNED char *log = remark->log && *remark->log ? secrets_masked(remark->log) : NULL;
    SQL(writer->database,
        "INSERT INTO remark_rows VALUES (?1, ?2, ?3, ?4, CASE WHEN ?5 THEN ?6 END, CASE WHEN ?5 THEN ?7 END,"
        " CASE WHEN ?5 THEN ?8 END, ?9, ?10, ?11)",
        "intniiiitnn", (int64_t)seq, (int64_t)remark->injection, remark->rule, clamped(remark->link),
        (int64_t)remark->has_reading, (int64_t)remark->device, clamped(remark->free_bytes),
        clamped(remark->total_bytes), log, clamped(remark->repeats), clamped(remark->last_end_ns));
}

/* A bit of BatchRow's `nulls`. */
static unsigned null_if(bool is_null, unsigned column) {
    return is_null ? 1U << column : 0;
}

void writer_add_call(TraceWriter *writer, const TraceCall *row) {
    const ApiVariant *variant = row->call.variant;
    Batch *batch = &writer->calls;
    BatchRow *added = batch_add(batch, row->word_count * VARINT_MAX_BYTES);
    enum { SEQ, THREAD, OP, RESULT, SIZE, START, DURATION, STACK, KERNEL };
    bool has_size = variant->size_arg >= 0;
    /* The next seq is left to SQLite, which then appends without a search, and comes to the same number. */
    *added = (BatchRow){
        .numbers = {clamped(row->seq), row->thread, op_id(writer, variant),
                    variant->call->library == LIBRARY_NVML ? error_code(row->result) : row->result,
                    has_size ? clamped(row->call.args[variant->size_arg]) : 0, clamped(row->start_ns),
                    clamped(row->duration_ns), row->stack, row->kernel},
        .nulls = null_if(!row->dropped_before, SEQ) | null_if(!row->finished, RESULT) | null_if(!has_size, SIZE) |
                 null_if(!row->finished, DURATION) | null_if(!row->stack, STACK) | null_if(!row->kernel, KERNEL),
        .blob_start = (uint32_t)batch->blob_bytes,
        .blob_length = (uint32_t)varints_encode(row->words, row->word_count, batch->blobs + batch->blob_bytes)};
    batch->blob_bytes += added->blob_length;
    if (row->remark)
        add_remark(writer, row->seq, row->remark);
}

/* Each pointer is three varints. */
void writer_add_arguments(TraceWriter *writer, uint64_t seq, const KernelArguments *arguments) {
    unsigned char bytes[3 * MOST_KERNEL_POINTERS * VARINT_MAX_BYTES];
    size_t length = 0;
    for (const KernelPointer *each = arguments->pointers; each < arguments->pointers + arguments->count; each++)
        length += varints_encode((uint64_t[]){each->parameter, each->traits, each->address}, 3, bytes + length);
    sqlite3_stmt *insert = database_bind(writer->database, "INSERT OR REPLACE INTO argument_rows VALUES (?, ?, ?)",
                                         "ii", (int64_t)seq, (int64_t)arguments->is_complete);
    if (insert)
        sqlite3_bind_blob(insert, 3, bytes, (int)length, SQLITE_TRANSIENT);
    database_run(writer->database, insert);
}

void writer_set_repeats(TraceWriter *writer, uint64_t seq, uint64_t repeats, uint64_t last_end_ns) {
    SQL(writer->database, "INSERT OR REPLACE INTO remark_rows(seq, repeats, last_end_ns) VALUES (?, ?, ?)", "iii",
        (int64_t)seq, clamped(repeats), clamped(last_end_ns));
}

void writer_add_holding(TraceWriter *writer, const TraceHolding *holding) {
    enum { ACQUIRED, RELEASED, ADDRESS, SIZE, DEVICE };
    *batch_add(&writer->holdings, 0) =
        (BatchRow){.numbers = {(int64_t)holding->acquired, (int64_t)holding->released, (int64_t)holding->address,
                               clamped(holding->size), holding->device},
                   .nulls = null_if(!holding->released, RELEASED) | null_if(holding->device < 0, DEVICE)};
}

void writer_set_progress(TraceWriter *writer, uint32_t lane, LaneProgress progress) {
    SQL(writer->database, "INSERT OR REPLACE INTO lane_rows VALUES (?, ?, ?)", "iii", (int64_t)lane,
        (int64_t)progress.position, progress.thread);
}

LaneProgress writer_progress(TraceWriter *writer, uint32_t lane) {
    Database *database = writer->database;
    return (LaneProgress){(uint64_t)SQL(database, "SELECT position FROM lane_rows WHERE lane = ?", "i", (int64_t)lane),
                          SQL(database, "SELECT thread FROM lane_rows WHERE lane = ?", "i", (int64_t)lane)};
}

static void flush(TraceWriter *writer) {
    batch_flush(&writer->calls);
    batch_flush(&writer->holdings);
}

uint64_t writer_last_seq(TraceWriter *writer) {
    flush(writer);
    return (uint64_t)SQL(writer->database, "SELECT max(seq) FROM call_rows", "");
}

void writer_drop_calls(TraceWriter *writer, uint64_t first, uint64_t last) {
    static const char *const deletions[] = {"DELETE FROM call_rows WHERE seq BETWEEN ? AND ?",
                                            "DELETE FROM remark_rows WHERE seq BETWEEN ? AND ?",
                                            "DELETE FROM argument_rows WHERE seq BETWEEN ? AND ?",
                                            "DELETE FROM holding_rows WHERE acquired BETWEEN ? AND ?"};
    flush(writer);
    for (size_t i = 0; i < COUNT_OF(deletions); i++)
        SQL(writer->database, deletions[i], "ii", clamped(first), clamped(last));
}

/* A statement that is in the middle of its rows would keep VACUUM from running. */
static void leave_transaction(TraceWriter *writer) {
    flush(writer);
    for (sqlite3_stmt *statement = NULL; (statement = sqlite3_next_stmt(writer->database->connection, statement));)
        sqlite3_reset(statement);
    database_execute(writer->database, "COMMIT");
}

/* Neither can harm the trace, so its writer goes on whatever comes of them. */
static bool vacuum(TraceWriter *writer, const char *sql, Problem *problem) {
    sqlite3 *connection = writer->database->connection;
    leave_transaction(writer);
    bool is_done = sqlite3_exec(connection, sql, NULL, NULL, NULL) == SQLITE_OK ||
                   PROBLEM(problem, "%s", sqlite3_errmsg(connection));
    database_execute(writer->database, "BEGIN EXCLUSIVE");
    return is_done;
}

/* Repeats of a poll, and the end of a lifetime, may have been written after their calls were dropped. */
void writer_compact(TraceWriter *writer) {
    flush(writer);
    database_execute(writer->database, "DELETE FROM remark_rows WHERE seq NOT IN (SELECT seq FROM call_rows);"
                                       " DELETE FROM holding_rows WHERE acquired NOT IN (SELECT seq FROM call_rows)");
    vacuum(writer, "VACUUM", &(Problem){0});
}

bool writer_copy(TraceWriter *writer, const char *path, Problem *problem) {
    char *sql = sqlite3_mprintf("VACUUM INTO '%q%q'", *path == '/' ? "" : "./", path);
    bool is_copied = vacuum(writer, sql, problem);
    sqlite3_free(sql);
    return is_copied;
}

uint64_t writer_size(TraceWriter *writer) {
    flush(writer);
    return (uint64_t)SQL(writer->database, "PRAGMA page_count", "") *
           (uint64_t)SQL(writer->database, "PRAGMA page_size", "");
}

bool writer_commit(TraceWriter *writer, Problem *problem) {
    flush(writer);
    database_execute(writer->database, "COMMIT; BEGIN EXCLUSIVE");
    return trace_check(writer->trace, problem);
}

void writer_abandon_uncommitted(TraceWriter *writer) {
    Database *database = writer->database;
    flush(writer);
    if (!sqlite3_get_autocommit(database->connection))
        sqlite3_exec(database->connection, "ROLLBACK", NULL, NULL, NULL);
    database->failed = false;
    database_execute(database, "SELECT count(*) FROM spare_rows; PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE;"
                               " DELETE FROM spare_rows");
}

void writer_skip_sync(TraceWriter *writer) {
    writer->skips_sync = true;
}

bool writer_finish(TraceWriter *writer, Problem *problem) {
    flush(writer);
    sqlite3_file *file = NULL;
    if (database_execute(writer->database, "DELETE FROM spare_rows; DELETE FROM lane_rows; COMMIT"))
        sqlite3_file_control(writer->database->connection, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    if (file && !writer->skips_sync && file->pMethods->xSync(file, SQLITE_SYNC_NORMAL) != SQLITE_OK)
        return PROBLEM(problem, "cannot write %s to its disk", writer->database->path);
    return trace_check(writer->trace, problem);
}

bool writer_file_is_gone(TraceWriter *writer) {
    int has_moved = 0;
    sqlite3_file_control(writer->database->connection, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    return has_moved;
}

void writer_close(TraceWriter *writer) {
    trace_close(writer->trace);
    batch_end(&writer->calls);
    batch_end(&writer->holdings);
    free(writer);
}
