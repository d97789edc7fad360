/* cufault's standard input, for a program that is run more than once: each run gets all of it.
 *
 * A file is opened again. A pipe is read only as far as some run needs, since it may never end, and what has been read
 * is kept in a temporary file for the others. Runs may be in forked processes, side by side. */
#pragma once

#include "core/common/problem.h"

#include <pthread.h>
#include <sys/types.h>

typedef enum { INPUT_OTHER, INPUT_FILE, INPUT_PIPE } InputKind;

typedef struct {
    InputKind kind;
    off_t start; /* Of a file. */
    int kept;    /* Of a pipe. */
} Input;

bool input_open(Input *input, Problem *problem);
void input_close(const Input *input);

/* The input of one run. It must stay at its address. */
typedef struct {
    const Input *input;
    int descriptor; /* For the program; 0 if the input is a terminal or a device, which cannot be repeated. */
    int pipe_end, stop[2];
    pthread_t feeder;
    int cause; /* The errno that kept some of it from the program, or 0. */
} InputFeed;

bool input_feed_begin(InputFeed *feed, const Input *input, Problem *problem);
bool input_feed_end(InputFeed *feed, Problem *problem);
