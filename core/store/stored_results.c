#include "core/store/stored_results.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/store/trace_private.h"
#include "playback/format/results.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>
#include <zstd.h>

/* Each piece is a Zstandard frame with a checksum, of this many bytes or the rest. */
enum { PIECE_SIZE = MiB };

/* The cap does not count the header. */
#define LARGEST_BLOCK (RESULTS_LARGEST_CAP + sizeof(ResultsHeader))

uint64_t writer_add_results(TraceWriter *writer, const char *block, size_t length) {
    Database *database = &writer_trace(writer)->database;
    ZSTD_CCtx *context = ZSTD_createCCtx();
    OWNED char *packed = heap_resize(NULL, ZSTD_COMPRESSBOUND(PIECE_SIZE), 1);
    uint64_t stored = 0;
    if (!context)
        heap_exhausted();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    for (size_t at = 0; at < length && !database->failed; at += PIECE_SIZE) {
        size_t size =
            ZSTD_compress2(context, packed, ZSTD_COMPRESSBOUND(PIECE_SIZE), block + at, MIN(PIECE_SIZE, length - at));
        if (ZSTD_isError(size)) /* With room for the worst case, only for want of memory. */
            heap_exhausted();
        sqlite3_stmt *insert = database_bind(database, "INSERT INTO result_rows VALUES (?, ?)", "i", at / PIECE_SIZE);
        if (insert)
            sqlite3_bind_blob(insert, 2, packed, (int)size, SQLITE_TRANSIENT);
        database_run(database, insert);
        stored += size;
    }
    ZSTD_freeCCtx(context);
    return stored;
}

bool trace_has_results(Trace *trace) {
    return database_has_table(&trace->database, "result_rows") &&
           SQL(&trace->database, "SELECT 1 FROM result_rows LIMIT 1", "");
}

static bool refuse(Database *database, const char *why) {
    OWNED char *what = heap_format("its results cannot be used: %s", why);
    return database_damaged(database, what);
}

static bool unpack(Database *database, int file, size_t *length, Problem *problem) {
    OWNED char *piece = heap_zeroed(PIECE_SIZE);
    sqlite3_stmt *rows = database_bind(database, "SELECT piece, bytes FROM result_rows ORDER BY piece", "");
    uint64_t declared = 0;
    for (*length = 0; database_step(database, rows);) {
        const void *packed = sqlite3_column_blob(rows, 1);
        size_t size = ZSTD_decompress(piece, PIECE_SIZE, packed, (size_t)sqlite3_column_bytes(rows, 1));
        if (ZSTD_isError(size))
            return refuse(database, ZSTD_getErrorName(size));
        if (*length % PIECE_SIZE || (uint64_t)sqlite3_column_int64(rows, 0) != *length / PIECE_SIZE)
            return refuse(database, "a piece of them is missing");
        const ResultsHeader *header = (const ResultsHeader *)piece;
        if (!*length && header->format > RESULTS_FORMAT)
            return PROBLEM(problem,
                           "%s is from a newer cufault: its results have format %u, and this one reads up to %d",
                           database->path, header->format, RESULTS_FORMAT);
        if (!*length && (declared = results_length(header)) > LARGEST_BLOCK)
            return refuse(database, "they are larger than the largest cap, of 1 GiB");
        if (*length + size > declared)
            return refuse(database, "they are longer than they say");
        if (!file_write_at(file, piece, size, (off_t)*length))
            return PROBLEM(problem, "cannot unpack the results of %s into the temporary folder: %s", database->path,
                           strerror(errno));
        *length += size;
    }
    return !database->failed && (*length || refuse(database, "they are empty"));
}

void *trace_map_results(Trace *trace, size_t *length, Problem *problem) {
    int file = file_temporary();
    if (file < 0) {
        problem_describe(problem, "cannot make a temporary file: %s", strerror(errno));
        return NULL;
    }
    void *block = NULL;
    if (unpack(&trace->database, file, length, problem) &&
        (block = mmap(NULL, *length, PROT_READ, MAP_SHARED, file, 0)) == MAP_FAILED) {
        problem_describe(problem, "cannot map the results of %s: %s", trace->database.path, strerror(errno));
        block = NULL;
    }
    close(file);
    Problem damage;
    if (block && !results_check(block, *length, &damage)) {
        refuse(&trace->database, damage.text);
        munmap(block, *length);
    }
    return trace_check(trace, problem) ? block : NULL;
}
