#include "core/common/problem.h"

#include "core/common/colour.h"
#include "core/common/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void problem_describe(Problem *problem, const char *format, ...) {
    Problem described; /* The arguments may include the old text. */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(described.text, sizeof described.text, format, arguments);
    va_end(arguments);
    *problem = described;
}

void say(const char *format, ...) {
    char line[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    bool is_error = text_starts_with(line, "error:");
    int label = is_error || text_starts_with(line, "warning:") ? (int)strcspn(line, ":") : 0;
    fprintf(stderr, "cufault: %s%.*s%s", label ? colour(stderr, is_error ? TINT_BAD : TINT_DOUBTFUL) : "", label, line,
            label ? colour(stderr, TINT_PLAIN) : "");
    text_print(stderr, line + label);
    fputc('\n', stderr);
}
