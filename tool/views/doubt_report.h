/* Doubts, in the reports of every command. */
#pragma once

#include "core/session/doubts.h"

#include <jansson.h>
#include <stdio.h>

/* A labelled line. `subject` is a trace to name, or NULL. */
void print_doubt(FILE *out, const Doubt *doubt, const char *subject);
void print_doubts(FILE *out, const Doubts *doubts, const char *subject);

/* A list with the `kind`, `message` and `run` of each. */
json_t *json_doubts(const Doubts *doubts);
