#include "core/store/database.h"

#include "core/common/heap.h"

#include <stdlib.h>
#include <string.h>

struct CachedStatement {
    const char *sql;
    sqlite3_stmt *statement;
};

bool database_damaged(Database *database, const char *what) {
    if (!database->failed)
        problem_describe(&database->failure, "%s is damaged: %s", database->path, what);
    database->failed = true;
    return false;
}

bool database_fail(Database *database) {
    if (database->failed)
        return false;
    Problem *failure = &database->failure;
    const char *path = database->path;
    int code = sqlite3_extended_errcode(database->connection);
    int cause = sqlite3_system_errno(database->connection);
    if (code == SQLITE_READONLY_ROLLBACK)
        problem_describe(failure, "%s is unfinished, because its recorder was killed; run: cufault repair %s", path,
                         path);
    else if ((code & 0xff) == SQLITE_BUSY)
        problem_describe(failure, "%s is locked: it is still being recorded, or open for writing elsewhere", path);
    else if (code == SQLITE_FULL)
        problem_describe(failure, "cannot write %s: the disk is full", path);
    else if (((code & 0xff) == SQLITE_IOERR || (code & 0xff) == SQLITE_CANTOPEN) && cause)
        problem_describe(failure, "cannot use %s: %s", path, strerror(cause));
    else if ((code & 0xff) == SQLITE_IOERR || (code & 0xff) == SQLITE_CANTOPEN || (code & 0xff) == SQLITE_READONLY)
        problem_describe(failure, "cannot use %s: %s", path, sqlite3_errmsg(database->connection));
    else
        return database_damaged(database, sqlite3_errmsg(database->connection));
    database->failed = true;
    return false;
}

bool database_execute(Database *database, const char *sql) {
    return !database->failed &&
           (sqlite3_exec(database->connection, sql, NULL, NULL, NULL) == SQLITE_OK || database_fail(database));
}

static sqlite3_stmt *prepared(Database *database, const char *sql) {
    for (size_t i = 0; i < database->statement_count; i++)
        if (database->statements[i].sql == sql)
            return database->statements[i].statement;
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(database->connection, sql, -1, &statement, NULL) == SQLITE_OK)
        APPEND(database->statements, database->statement_count) = (struct CachedStatement){sql, statement};
    else
        database_fail(database);
    return statement;
}

sqlite3_stmt *database_bind(Database *database, const char *sql, const char *types, ...) {
    sqlite3_stmt *statement = database->failed ? NULL : prepared(database, sql);
    if (!statement)
        return NULL;
    sqlite3_reset(statement);
    va_list values;
    va_start(values, types);
    for (int i = 0; types[i]; i++) {
        const char *text = types[i] == 't' ? va_arg(values, const char *) : NULL;
        int64_t number = types[i] == 't' ? 0 : va_arg(values, int64_t);
        if (text && *text)
            sqlite3_bind_text(statement, i + 1, text, -1, SQLITE_TRANSIENT);
        else if (number || types[i] == 'i')
            sqlite3_bind_int64(statement, i + 1, number);
        else
            sqlite3_bind_null(statement, i + 1);
    }
    va_end(values);
    return statement;
}

bool database_step(Database *database, sqlite3_stmt *statement) {
    if (!statement || database->failed)
        return false;
    int status = sqlite3_step(statement);
    return status == SQLITE_ROW || (status != SQLITE_DONE && database_fail(database));
}

int64_t database_run(Database *database, sqlite3_stmt *statement) {
    int64_t value = database_step(database, statement) ? sqlite3_column_int64(statement, 0) : 0;
    if (statement && sqlite3_reset(statement) != SQLITE_OK)
        database_fail(database);
    return value;
}

const char *column_text(sqlite3_stmt *statement, int column) {
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text ? text : "";
}

void database_close(Database *database) {
    for (size_t i = 0; i < database->statement_count; i++)
        sqlite3_finalize(database->statements[i].statement);
    sqlite3_close(database->connection);
    free(database->statements);
    free(database->path);
    *database = (Database){0};
}
