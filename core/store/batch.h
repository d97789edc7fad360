/* Private to store/: inserts rows many to a statement, which nearly doubles SQLite's rate. */
#pragma once

#include "core/store/database.h"

enum { BATCH_ROWS = 64, BATCH_MAX_COLUMNS = 10, BATCH_BLOB_ROOM = 64 * 1024 };

typedef struct {
    int64_t numbers[BATCH_MAX_COLUMNS];
    uint32_t nulls; /* A bit for each column. */
    uint32_t blob_start, blob_length;
} BatchRow;

typedef struct {
    Database *database;
    char *insert_one, *insert_all;
    int number_count;
    bool ends_with_blob;
    BatchRow rows[BATCH_ROWS];
    size_t row_count, blob_bytes;
    unsigned char blobs[BATCH_BLOB_ROOM];
} Batch;

void batch_begin(Batch *batch, Database *database, const char *table, int number_count, bool ends_with_blob);

/* The next row, to be filled in. There is room for `blob_room` bytes at batch->blobs + batch->blob_bytes. */
BatchRow *batch_add(Batch *batch, size_t blob_room);

void batch_flush(Batch *batch);
void batch_end(Batch *batch);
