/* usage: bare_inserts FILE ROWS    The yardstick for collection: rows of 11 integers, 64 to a statement, in one
 * transaction with no journal. Prints rows a second. */
#include "core/common/clock.h"

#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

enum { COLUMNS = 11, ROWS_PER_STATEMENT = 64 };

int main(int argc, char **argv) {
    sqlite3 *database;
    if (argc != 3 || sqlite3_open(argv[1], &database) != SQLITE_OK)
        return EXIT_FAILURE;
    sqlite3_exec(database,
                 "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                 " CREATE TABLE t(a INTEGER PRIMARY KEY, b, c, d, e, f, g, h, i, j, k); BEGIN",
                 NULL, NULL, NULL);
    sqlite3_str *sql = sqlite3_str_new(database);
    for (int row = 0; row < ROWS_PER_STATEMENT; row++)
        sqlite3_str_appendf(sql, "%s(?,?,?,?,?,?,?,?,?,?,?)", row ? "," : "INSERT INTO t VALUES ");
    sqlite3_stmt *insert;
    if (sqlite3_prepare_v2(database, sqlite3_str_value(sql), -1, &insert, NULL) != SQLITE_OK)
        return EXIT_FAILURE;

    long rows = strtol(argv[2], NULL, 10);
    long row = 0;
    uint64_t began = clock_ns(CLOCK_MONOTONIC);
    while (row < rows) {
        for (int parameter = 1; parameter <= COLUMNS * ROWS_PER_STATEMENT; row++) {
            const int64_t values[COLUMNS] = {
                row + 1, 1, row % 8, 0, 4096, row * 900, 400, 3, 0x7f0000000000 + row, 65536, 0x55aa00112233};
            for (int column = 0; column < COLUMNS; column++)
                sqlite3_bind_int64(insert, parameter++, values[column]);
        }
        if (sqlite3_step(insert) != SQLITE_DONE || sqlite3_reset(insert) != SQLITE_OK)
            return EXIT_FAILURE;
    }
    sqlite3_exec(database, "COMMIT", NULL, NULL, NULL);
    printf("%.0f\n", (double)row * SECOND / (double)(clock_ns(CLOCK_MONOTONIC) - began));
    sqlite3_free(sqlite3_str_finish(sql));
    sqlite3_finalize(insert);
    return sqlite3_close(database);
}
