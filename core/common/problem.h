/* How failures travel: the function that fails writes one sentence for the user, and its callers pass it up. */
#pragma once

#include <stdbool.h>

enum {
    STATUS_FINDING = 1,
    STATUS_TROUBLE = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_INTERRUPTED = 130
};

typedef struct {
    char text[1024];
} Problem;

void problem_describe(Problem *problem, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Always false, so that a function can end with `return PROBLEM(...)`. */
#define PROBLEM(problem, ...) (problem_describe(problem, __VA_ARGS__), false)

/* One line from cufault itself, on standard error. Control codes in it are escaped. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
