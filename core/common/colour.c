#include "core/common/colour.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *colour(FILE *out, Tint tint) {
    static const char *const codes[] = {
        [TINT_PLAIN] = "\033[0m", [TINT_BAD] = "\033[1;31m", [TINT_DOUBTFUL] = "\033[1;33m", [TINT_GOOD] = "\033[32m"};
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    if ((refusal && *refusal) || (terminal && !strcmp(terminal, "dumb")) || !isatty(fileno(out)))
        return "";
    return codes[tint];
}
