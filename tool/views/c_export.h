#pragma once

#include "core/store/reader.h"

#include <stdio.h>

enum { C_EXPORT_MOST_CALLS = 100000 };

/* A program that makes the calls of one process: the one with the first failure, or else the first. After a problem
 * nothing has been written. */
bool c_export(FILE *out, Trace *trace, Problem *problem);
