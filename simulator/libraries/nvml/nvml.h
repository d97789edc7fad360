/* libnvidia-ml.so.1, as far as frameworks, servers and monitors ask it. The card is an idle H100. */
#pragma once

#include "core/session/session.h"
#include "simulator/checks.h"

#include <string.h>

#define NVML_EXPORT __attribute__((visibility("default")))
#define SAME_AS(name, newest) NVML_EXPORT __typeof__(newest)(name) __attribute__((alias(#newest)))
#define REQUIRE(condition) REQUIRE_OR(condition, INVALID_ARGUMENT)

enum { SUCCESS, INVALID_ARGUMENT = 2, NOT_SUPPORTED, NOT_FOUND = 6, INSUFFICIENT_SIZE, ARGUMENT_VERSION_MISMATCH = 25 };

/* A device's handle. */
typedef const struct Card *Card;

/* about.c. The session is NULL outside a run. */
Session *nvml_session(void);
int give(unsigned *to, unsigned value);
int give_text(char *to, unsigned room, const char *text);

/* cards.c */
bool is_card(Card card);
unsigned number_of(Card card);
