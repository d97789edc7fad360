/* What the adapters can ask of the C side, or tell it. adapters/native.pyi has the parameters. */
#pragma once

#include "core/session/session.h"

typedef struct {
    Session *session;
    const char *text;
    uint64_t first, second, third;
} Asked;

typedef struct {
    const char *name;
    uint64_t (*answer)(const Asked *asked);
    bool takes_text;
} AdapterQuestion;

// NOLINTBEGIN(bugprone-macro-parentheses): each makes a function.
#define ANSWER(name, expression)                                                                                       \
    static uint64_t ask_##name(const Asked *asked) {                                                                   \
        (void)asked;                                                                                                   \
        return expression;                                                                                             \
    }
#define ACTION(name, statement) ANSWER(name, (statement, 0))
// NOLINTEND(bugprone-macro-parentheses)

#define WITH_TEXT(name) {#name, ask_##name, true},
#define WITH_NUMBERS(name) {#name, ask_##name, false},

/* It ends with a zeroed row. */
extern const AdapterQuestion adapter_questions[];
