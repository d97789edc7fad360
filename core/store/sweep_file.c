#include "core/store/sweep_file.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/secrets.h"
#include "core/common/text.h"
#include "core/place/text.h"
#include "core/store/database.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *const verdict_names[VERDICT_COUNT] = {[VERDICT_NOT_RUN] = "not-run",
                                                  [VERDICT_RECOVERED] = "recovered",
                                                  [VERDICT_NOT_REACHED] = "not-reached",
                                                  [VERDICT_FAILED] = "failed",
                                                  [VERDICT_LEAK] = "leak",
                                                  [VERDICT_CRASH] = "crash",
                                                  [VERDICT_HANG] = "hang",
                                                  [VERDICT_WRONG_OUTPUT] = "wrong-output",
                                                  [VERDICT_MISUSE] = "misuse",
                                                  [VERDICT_INCONCLUSIVE] = "inconclusive"};

const char *const reach_names[CASE_REACH_COUNT] = {
    [CASE_NO_FAULT] = "", [CASE_REACHED] = "reached", [CASE_ABSORBED] = "absorbed", [CASE_REACH_UNKNOWN] = "unknown"};

struct SweepWriter {
    Database database;
};

bool case_is_stall(const SweepCase *item) {
    return item->error && !strcmp(item->error, CASE_STALL);
}

char *case_fault_text(const SweepCase *item) {
    if (case_is_stall(item))
        return heap_format("%s stalled", item->call);
    return heap_format("%s %s %s", item->call, item->is_deferred ? "then" : "=", item->error);
}

char *case_title(const SweepCase *item) {
    if (case_is_card(item))
        return heap_format("a card of %s", size_exact(item->limit).text);
    OWNED char *after = item->parent ? heap_format(", after case %" PRId64, item->parent) : heap_copy("");
    OWNED char *fault = case_fault_text(item);
    return heap_format("%s in %s, call %" PRId64 " of %" PRId64 "%s", fault, item->place, item->nth, item->occurrences,
                       after);
}

SweepCounts sweep_count(const Sweep *sweep) {
    SweepCounts counts = {0};
    for (size_t i = 0; i < sweep->count; i++) {
        counts.verdicts[sweep->cases[i].verdict]++;
        counts.reach[sweep->cases[i].reach]++;
        counts.gave_up += sweep->cases[i].verdict == VERDICT_RECOVERED && sweep->cases[i].status;
        counts.accepted += sweep->cases[i].is_accepted;
    }
    return counts;
}

uint64_t sweep_missing_cases(const Sweep *sweep) {
    uint64_t present = 0;
    for (size_t i = 0; i < sweep->count; i++)
        if (!sweep->cases[i].parent)
            present++;
    bool is_merged = !strcmp(facts_text(&sweep->facts, FACT_SHARD), "merged");
    return is_merged ? saturating_subtract(facts_number(&sweep->facts, FACT_CASES), present) : 0;
}

bool sweep_has_passed(const Sweep *sweep) {
    bool was_reached = !sweep->count && facts_number(&sweep->facts, FACT_CASES);
    for (size_t i = 0; i < sweep->count; i++) {
        const SweepCase *item = &sweep->cases[i];
        if (!item->verdict || case_fails_sweep(item))
            return false;
        was_reached |= item->verdict != VERDICT_NOT_REACHED;
    }
    return was_reached && !sweep_missing_cases(sweep) && !facts_number(&sweep->facts, FACT_UNFINISHED);
}

/* The first release did not note that. */
bool sweep_is_unfinished(const Sweep *sweep) {
    for (size_t i = 0; i < sweep->count; i++)
        if (!sweep->cases[i].verdict)
            return true;
    return facts_number(&sweep->facts, FACT_UNFINISHED);
}

/* A bug that was found stays found, whatever could not be judged beside it. */
int sweep_status(const Sweep *sweep) {
    bool is_in_doubt = false;
    for (const SweepCase *item = sweep->cases; item < sweep->cases + sweep->count; item++) {
        if (case_fails_sweep(item) && item->verdict != VERDICT_INCONCLUSIVE)
            return STATUS_FINDING;
        is_in_doubt |= case_fails_sweep(item);
    }
    if (is_in_doubt)
        return STATUS_TROUBLE;
    return sweep_has_passed(sweep) ? 0 : STATUS_FINDING;
}

void case_free(SweepCase *item) {
    char *texts[] = {item->call,  item->error,        item->site,      item->function,     item->file,
                     item->place, item->stack,        item->reproduce, item->reason,       item->output,
                     item->trace, item->own_function, item->own_file,  item->folded_stack, item->rules,
                     item->cause, item->cause_place,  item->message,   item->runnable};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
}

void sweep_free(Sweep *sweep) {
    for (size_t i = 0; i < sweep->count; i++)
        case_free(&sweep->cases[i]);
    free(sweep->cases);
    facts_free(&sweep->facts);
}

static bool is_sound(const Database *database, Problem *problem) {
    if (database->failed)
        *problem = database->failure;
    return !database->failed;
}

bool sweep_update(SweepWriter *writer, const SweepCase *item, Problem *problem) {
    database_execute(&writer->database, "SAVEPOINT one_case");
    SQL(&writer->database,
        "INSERT OR REPLACE INTO case_rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "ittitiittnttttiiittt", item->number, item->call, item->error, (int64_t)item->is_deferred, item->site,
        item->nth, item->occurrences, item->function, item->file, item->line, item->place, item->stack, item->reproduce,
        verdict_names[item->verdict], (int64_t)item->is_accepted, item->status, item->duration_ns, item->reason,
        item->output, item->trace);
    SQL(&writer->database,
        "INSERT OR REPLACE INTO case_detail_rows VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, CASE WHEN ?7 = 0 THEN ?8 END,"
        " ?9, ?10, ?11, ?12, ?13, ?14)",
        "ittntniiittttt", item->number, item->own_function, item->own_file, item->own_line, item->folded_stack,
        item->parent, item->depth, (int64_t)item->limit, (int64_t)item->least_limit, item->rules,
        reach_names[item->reach], item->cause, item->cause_place, item->message);
    database_execute(&writer->database, "RELEASE one_case");
    return is_sound(&writer->database, problem);
}

SweepWriter *sweep_create(const char *path, bool replaces, const Sweep *sweep, Problem *problem) {
    SweepWriter *writer = heap_zeroed(sizeof *writer);
    Database *database = &writer->database;
    if (database_create(database, &sweep_format, path, replaces)) {
        /* It can be read while the sweep runs. */
        sqlite3_busy_timeout(database->connection, 10000);
        database_execute(database, "PRAGMA locking_mode = NORMAL; BEGIN");
    }
    for (size_t i = 0; i < sweep->facts.count; i++)
        sweep_set_fact(writer, fact_named(sweep->facts.items[i].key), sweep->facts.items[i].value);
    for (size_t i = 0; i < sweep->count; i++)
        sweep_update(writer, &sweep->cases[i], problem);
    database_execute(database, "COMMIT");
    if (is_sound(database, problem))
        return writer;
    sweep_close(writer);
    return NULL;
}

void sweep_set_fact(SweepWriter *writer, FactKey key, const char *value) {
    OWNED char *masked = fact_masked(key, value);
    SQL(&writer->database, "INSERT OR REPLACE INTO fact_rows VALUES (?, ?)", "tt", key.name, masked);
}

void sweep_close(SweepWriter *writer) {
    if (writer)
        database_close(&writer->database);
    free(writer);
}

static char *text_at(sqlite3_stmt *row, int column) {
    return heap_copy(column_text(row, column));
}

/* Earlier releases stored secrets. */
static char *masked_text_at(sqlite3_stmt *row, int column) {
    return secrets_masked(column_text(row, column));
}

static SweepCase read_case(Database *database, sqlite3_stmt *row) {
    CaseVerdict verdict = 0;
    while (verdict < VERDICT_COUNT && strcmp(verdict_names[verdict], column_text(row, 13)) != 0)
        verdict++;
    if (verdict == VERDICT_COUNT)
        database_damaged(database, "a case has no verdict");
    return (SweepCase){.number = sqlite3_column_int64(row, 0),
                       .call = text_at(row, 1),
                       .error = text_at(row, 2),
                       .is_deferred = sqlite3_column_int(row, 3),
                       .site = text_at(row, 4),
                       .nth = sqlite3_column_int64(row, 5),
                       .occurrences = sqlite3_column_int64(row, 6),
                       .function = text_at(row, 7),
                       .file = text_at(row, 8),
                       .line = sqlite3_column_int64(row, 9),
                       .place = text_at(row, 10),
                       .stack = text_at(row, 11),
                       .reproduce = masked_text_at(row, 12),
                       .verdict = verdict % VERDICT_COUNT,
                       .is_accepted = sqlite3_column_int(row, 14),
                       .status = sqlite3_column_int64(row, 15),
                       .duration_ns = sqlite3_column_int64(row, 16),
                       .reason = text_at(row, 17),
                       .output = masked_text_at(row, 18),
                       .trace = text_at(row, 19)};
}

/* Format 1 has both parts of a place in one column. */
static int lead_length_of(const char *place) {
    const char *through = strstr(place, PLACE_THROUGH);
    return (int)(through ? (size_t)(through - place) : strlen(place));
}

/* Columns of no row read as NULL, as they should for a file that lacks the table. */
static void read_details(Database *database, bool has_table, SweepCase *item) {
    sqlite3_stmt *row =
        has_table ? database_bind(database, "SELECT * FROM case_detail_rows WHERE number = ?", "i", item->number)
                  : NULL;
    if (!database_step(database, row))
        row = NULL;
    item->own_function = text_at(row, 1);
    item->own_file = text_at(row, 2);
    item->own_line = sqlite3_column_int64(row, 3);
    item->folded_stack = row ? text_at(row, 4) : heap_copy(item->stack);
    item->parent = sqlite3_column_int64(row, 5);
    item->depth = row ? sqlite3_column_int64(row, 6) : 1;
    item->limit = (uint64_t)sqlite3_column_int64(row, 7);
    item->least_limit = (uint64_t)sqlite3_column_int64(row, 8);
    item->rules = text_at(row, 9);
    for (CaseReach reach = 0; reach < CASE_REACH_COUNT; reach++)
        if (!strcmp(reach_names[reach], column_text(row, 10)))
            item->reach = reach;
    item->cause = row ? text_at(row, 11) : heap_copy(item->reason);
    item->cause_place = row ? text_at(row, 12) : heap_copy(item->place);
    item->message = row ? masked_text_at(row, 13) : text_last_line(item->output);
    item->lead_length = lead_length_of(item->place);
    item->cause_lead_length = lead_length_of(item->cause_place);
}

bool sweep_read(const char *path, Sweep *sweep, Problem *problem) {
    Database database;
    *sweep = (Sweep){0};
    database_open(&database, &sweep_format, path, false);
    for (sqlite3_stmt *row = database_bind(&database, "SELECT key, value FROM fact_rows LIMIT 8192", "");
         database_step(&database, row);)
        facts_set_masked(&sweep->facts, fact_named(column_text(row, 0)), column_text(row, 1));
    for (sqlite3_stmt *row = database_bind(&database, "SELECT * FROM case_rows ORDER BY number", "");
         database_step(&database, row);)
        APPEND(sweep->cases, sweep->count) = read_case(&database, row);
    bool has_details = database_has_table(&database, "case_detail_rows");
    for (size_t i = 0; i < sweep->count; i++)
        read_details(&database, has_details, &sweep->cases[i]);
    bool was_read = is_sound(&database, problem);
    database_close(&database);
    return was_read;
}
