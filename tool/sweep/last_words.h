/* What a program's output says of how it ended. It is read line by line as it comes, since only some of it is kept.
 *
 *     out of memory, trying half        not the ending, though --allow-output 'out of memory' would match it
 *     Traceback (most recent call last):
 *       ...
 *     MemoryError                       nor is this, since another exception follows
 *     During handling of the above exception, another exception occurred:
 *     Traceback (most recent call last):
 *       File "load.py", line 6, in load
 *     NameError: name 'usee' is ...     the ending, which a handler raised at load.py:6
 *
 * Standard output may be held back until the program exits, so its lines come after those of standard error whenever
 * they were printed. The two are therefore read apart, and standard error counts first. */
#pragma once

#include "core/common/index.h"

#include <stdbool.h>

enum { LONGEST_OUTPUT_LINE = 4096 };

/* Any text may be empty. */
typedef struct {
    char type[160];       /* Of Python's or C++'s exception. */
    char code[80];        /* A name in its message, such as CUBLAS_STATUS_ALLOC_FAILED. */
    bool is_from_handler; /* It was raised while another was being handled. */
    bool is_passed_on;    /* From a worker process, by a pool or a launcher. */
    /* The innermost own frame of a Python traceback. The file has its folder only if that is in the working folder. */
    char own_file[400], own_function[100];
    uint32_t own_line;
    char message[LONGEST_OUTPUT_LINE]; /* The line that matters: the exception's, a backtrace's reason, or the last. */
} LastMessage;

/* A kind of report that a clean run may have too. */
typedef struct {
    unsigned count;
    bool is_new;       /* The clean run does not print it. */
    LastMessage which; /* A new one, if there is any. */
} Reports;

typedef struct {
    LastMessage ending;
    char whole_ending[2 * LONGEST_OUTPUT_LINE]; /* With the exception's type and the further lines of its message. */
    char complaint[LONGEST_OUTPUT_LINE];        /* Standard output's last line, if that may be the ending too. */
    Reports of_sanitizers, of_dead_threads;     /* The second also has worker processes that print their own. */
} LastWords;

typedef struct OutputReader OutputReader;

/* `usual_lines` are the clean run's. For that run itself it is NULL, and its lines go into `lines_seen`. */
OutputReader *output_reader_begin(const char *own_globs, const Index *usual_lines, Index *lines_seen);

typedef enum { STANDARD_ERROR, STANDARD_OUTPUT, OUTPUT_STREAM_COUNT } OutputStream;

void output_reader_take(OutputReader *reader, OutputStream stream, const char *bytes, size_t count);

/* Frees the reader. `may_have_raised` is false if no exception can have ended the program, whatever it has printed. */
void output_reader_end(OutputReader *reader, bool may_have_raised, LastWords *words);

static inline bool reports_go_beyond(const Reports *reports, unsigned of_clean_run) {
    return reports->is_new || reports->count > of_clean_run;
}
