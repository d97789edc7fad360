/* Private to program.c: a program that does not end by itself. One shell command says when it is ready, and another
 * gives it work. Neither is hooked. */
#pragma once

#include "tool/runner/program.h"

#include <sys/types.h>

typedef enum { SERVER_STARTING, SERVER_READY, SERVER_DRIVEN, SERVER_DONE } ServerStage;

typedef struct {
    const Supervision *supervision;
    Session *session;
    ServerStage stage;
    pid_t helper; /* The command that is running, or 0. */
    uint64_t started_ns, next_try_ns;
    bool said_waiting;
    int status; /* Of the ready command while that fails, and then of the drive command. */
} Server;

/* Reaps its own commands, and starts the next. */
void server_advance(Server *server);
