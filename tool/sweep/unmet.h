/* Sites at which no case met its fault, because the program took another way each time. */
#pragma once

#include "core/store/sweep_file.h"

/* The cause of a case that did not get to its fault. One whose work nothing waited for has none. */
#define CAUSE_UNMET "no run got to this site again, so what the program does when it fails was not tested"

/* Makes such a case inconclusive if no case of its site met its fault, and otherwise not-reached. Shards have only some
 * of a site's cases, so merging them may undo the first. `changed` hears of each case whose verdict that changes. */
typedef void VerdictListener(SweepCase *item, void *context);
void judge_unmet_sites(Sweep *sweep, VerdictListener *changed, void *context);
