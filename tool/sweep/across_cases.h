/* Verdicts that depend on other cases. Shards have only some of those, so merging them judges again. */
#pragma once

#include "core/store/sweep_file.h"

/* It hears of each case that is changed, and may be NULL. */
typedef void VerdictListener(SweepCase *item, void *context);

/* Makes a case that did not get to its fault inconclusive if no case of its site met one, and otherwise not-reached. */
void judge_unmet_sites(Sweep *sweep, VerdictListener *changed, void *context);

/* Fails each case whose error has escaped from a handler, though --allow-unhandled had excused it. */
void judge_escapes(Sweep *sweep, VerdictListener *changed, void *context);
