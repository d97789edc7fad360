/* A program's output, however much there is: its start, its end, and a hash of all that went to standard output. */
#pragma once

#include "core/common/problem.h"
#include "tool/runner/program.h"
#include "tool/sweep/last_words.h"

#include <pthread.h>

enum { CAPTURE_PART = 16384 };

typedef struct {
    int pipes[2][2], input, stop[2];
    pthread_t reader;
    OutputReader *lines; /* Set it first. It gets every byte. */
    uint64_t length, output_hash;
    char head[CAPTURE_PART], tail[CAPTURE_PART]; /* The tail is a ring. */
} Capture;

/* Points the supervision's streams at the capture, which must stay at its address. Its input is empty, unless the run
 * has one to repeat. */
bool capture_begin(Capture *capture, Supervision *supervision, Problem *problem);

/* Returns what was kept, as text and with its secrets masked. The caller frees it. */
char *capture_end(Capture *capture);
