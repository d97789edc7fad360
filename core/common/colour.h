/* Colour, on a terminal only, and not with NO_COLOR. */
#pragma once

#include <stdio.h>

typedef enum { TINT_PLAIN, TINT_BAD, TINT_DOUBTFUL, TINT_GOOD } Tint;

/* What to print before coloured text. TINT_PLAIN ends it. It is "" where there is no colour. */
const char *colour(FILE *out, Tint tint);
