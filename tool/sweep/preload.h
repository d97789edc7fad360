/* A Python process that has imported some modules, and from which each case is forked. preload.py is its other half. */
#pragma once

#include "tool/sweep/settings.h"

/* Starts zeroed. */
typedef struct {
    char **interpreter; /* The command as far as Python's own options. */
    char **program;     /* The rest: a script, -m or -c, and what follows. NULL if it is no Python program. */
    char *first_line;   /* Of a script that is run by its "#!". */
    char *script;

    Run run;
    char *helper, *proxy_script, *steps;
    pid_t server; /* Its process group. */
    int lifeline; /* The server ends when this is closed. */
    char **proxy;
    bool is_asked_for;                    /* By --preload. */
    bool has_python_threads, has_threads; /* Beside its main one. A native pool may start its own again after a fork. */
} Preload;

/* False if the command is no Python program. */
bool preload_parse(Preload *preload, char *const *argv, Problem *problem);

/* Makes its folder, with the file of steps. */
bool preload_prepare(Preload *preload, const SweepSettings *settings, Problem *problem);

/* The process takes each step as it comes, so it can follow a clean run. */
bool preload_start(Preload *preload, Problem *problem);

/* Adds the modules, which have commas between them or are NULL, and waits until it has taken all steps. Returns 0, or
 * the status for cufault; with 125, a problem too. */
int preload_finish(Preload *preload, const char *modules, Problem *problem);

bool preload_has_gone(const Preload *preload);
void preload_end(Preload *preload);
