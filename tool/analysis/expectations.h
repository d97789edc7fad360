/* Judges what a script expected, once the run is over. */
#pragma once

#include "core/common/index.h"
#include "core/store/reader.h"
#include "injector/expectation.h"

typedef struct {
    /* Runs the function of an expect.that. Whoever has the script passes this in, so that nothing here needs Lua. */
    Judgement (*run_predicate)(void *script, Callback predicate, PastCallReader *read, void *source);
    void *script;
    bool has_met_fault;
    bool is_one_of_many; /* Another run may be the one that tests a retry. */
    Trace *trace;        /* NULL if no expectation needs calls. */
    const Index *scheduler_readings;
    int status;
} FinishedRun;

Judgement judge(const Expectation *expectation, const FinishedRun *run);

/* expect_retry.c */
Judgement judge_retry(const Expectation *expectation, const FinishedRun *run);

/* expect_no_leaks.c */
Judgement judge_leaks(const Expectation *expectation, Trace *trace);
