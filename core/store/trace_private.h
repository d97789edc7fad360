/* Private to store/: what the reader and the writer share. */
#pragma once

#include "core/store/database.h"
#include "core/store/reader.h"

/* Room for every variant of any release. */
enum { TRACE_MAX_OPS = 4096 };

struct Trace {
    Database database;
    const ApiVariant *ops[TRACE_MAX_OPS];
    sqlite3_stmt *calls;
    sqlite3_stmt *stretches; /* If not NULL, it is at the first call of the next stretch. */
    bool has_arguments;
    bool calls_ended, stretches_ended;
    uint64_t last_seq;
    uint64_t words[PACK_MAX_WORDS];
    TraceRemark remark;
    char *command; /* Of the process that was read last. Earlier releases stored its secrets. */
    Stack stack;
    int64_t stack_id;
    Index places; /* By stack. */
    struct {
        int64_t stack;
        const Place *place;
    } recent_places[256];
    OwnCode own; /* Its globs are NULL until they are first needed. */
    struct {
        int64_t id;
        TraceThread thread;
        char name[16];
    } recent_threads[256];
};

/* Opens the file whatever state its recording is in. */
Trace *trace_open_as_is(const char *path, bool writable, Problem *problem);
