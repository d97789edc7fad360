/* Private to the files that judge a case. */
#pragma once

#include "tool/sweep/verdict.h"

#include <stdio.h>

typedef struct {
    const SweepSettings *settings;
    const Baseline *baseline;
    const SweepCase *item;
    const Trial *trial;
    CaseResult *result;
    Trace *trace;
    Findings findings;
    Lifetimes lifetimes;
    const LastMessage *last;
    Ending ending;
    Story story;
    const Place *blamed; /* NULL for the case's own place, or a traceback's. */
} Evidence;

#define WRITE(field, ...) snprintf(evidence->result->field, sizeof evidence->result->field, __VA_ARGS__)

/* For a verdict whose cause is its reason. */
CaseVerdict because(Evidence *evidence, CaseVerdict verdict, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void blame_stack(Evidence *evidence, int64_t stack);
bool was_injected(Trace *trace, uint64_t seq);

/* Whether the clean run lacks it. */
bool finding_is_new(const Evidence *evidence, const Finding *finding);

/* leaks.c. The first is for a run that went on to its end, and the second for any. */
bool finds_leak(Evidence *evidence);
bool finds_held_tensors(Evidence *evidence);
