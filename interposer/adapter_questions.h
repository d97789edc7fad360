/* What the adapters can ask of the C side, or tell it. adapters/native.pyi has the parameters. */
#pragma once

#include "core/session/session.h"

typedef struct {
    Session *session;
    const char *text;
    uint64_t first, second;
} Asked;

typedef struct {
    const char *name;
    uint64_t (*answer)(const Asked *asked);
    bool takes_text;
} AdapterQuestion;

/* It ends with a zeroed row. */
extern const AdapterQuestion adapter_questions[];
