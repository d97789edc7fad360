/* Private to last_words.c: Python's tracebacks in one stream of output. */
#pragma once

#include "tool/sweep/last_words.h"

/* Whose exception a chain of tracebacks tells of. */
typedef enum { OF_PROGRAM, OF_DEAD_THREAD, OF_REMOTE_WORKER } TracebackOwner;

/* Starts zeroed but for the globs. */
typedef struct {
    const char *own_globs;
    LastMessage current;
    TracebackOwner owner, announced;
    unsigned announcement_lines; /* For how many more lines that holds. */
    size_t indent;
    bool is_inside, caller_is_own;
    bool is_chained, follows_handler; /* What the last line said of the next traceback. */
    bool is_in_chain, repeats_remote; /* Of the current one. */
} TracebackReader;

typedef enum {
    LINE_IS_OTHER,
    LINE_IS_OF_TRACEBACK,
    LINE_IS_EXCEPTION /* `current` is whole, and `owner` says whose it is. */
} TracebackLine;

TracebackLine traceback_read_line(TracebackReader *reader, const char *line);

/* Keeps it with its secrets masked, and as printable text. */
void ending_set_message(LastMessage *ending, const char *line);
