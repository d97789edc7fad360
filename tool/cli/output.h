/* The file that a command writes. It is touched only at the end, so that a refusal leaves an existing one alone. */
#pragma once

#include "tool/cli/arguments.h"

#include <stdio.h>

/* NULL and "-" are standard output. */
bool output_is_file(const char *path);

/* Refuses a path that exists without --force, or is the command's operand. */
FILE *output_begin(const Arguments *arguments, const char *path);
void output_end(FILE *draft, const char *path);
