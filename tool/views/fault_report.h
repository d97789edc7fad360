/* What is said of the scripts when a run is over. */
#pragma once

#include "core/store/reader.h"
#include "injector/expectation.h"
#include "injector/scoreboard.h"
#include "tool/views/json.h"

/* Says what each rule did. */
void fault_report(const Scoreboard *scoreboard);

/* `trace` may be NULL if the judgement cites no call. */
void expectation_report(const Expectation *expectation, const Judgement *judgement, Trace *trace);
json_t *json_expectation(const Expectation *expectation, const Judgement *judgement);
