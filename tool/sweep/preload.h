/* A Python process that has imported some modules, and from which each case is forked. preload.py is its other half. */
#pragma once

#include "tool/sweep/settings.h"

/* Starts zeroed. */
typedef struct {
    char **interpreter; /* The command as far as Python's own options. */
    char **program;     /* The rest: a script, -m or -c, and what follows. */
    char *first_line;   /* Of a script that is run by its "#!". */
    char *script;

    Run run;
    char *helper;
    pid_t server;
    int lifeline; /* The server ends when this is closed. */
    char **proxy;
    bool has_python_threads, has_threads; /* Beside its main one. A native pool may start its own again after a fork. */
} Preload;

/* False if the command is no Python program. */
bool preload_parse(Preload *preload, char *const *argv, Problem *problem);

/* `modules` has commas between them. Returns 0, or else says why not and returns the status for cufault. */
int preload_start(Preload *preload, const SweepSettings *settings, const char *modules);

bool preload_has_gone(const Preload *preload);
void preload_end(Preload *preload);

/* Says so if a Python program has spent long before its first CUDA call. */
struct Trace;
void preload_suggest(struct Trace *clean, uint64_t duration_ns);
