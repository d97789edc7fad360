/* Lets a sweep's cases leave out the large operators, where the program shows that it does not care for their values.
 *
 * Each case would otherwise compute all that the clean run did, which for a training step is most of its time. So the
 * program is rehearsed with only small operators computed. If it reads a marked value then, it must make the clean
 * run's calls with both fillings, and must pass with NaN, since a recovery can spoil a value that is only checked for
 * that. */
#pragma once

#include "tool/sweep/pool.h"

/* As pool_rehearse. The first time, it settles `baseline->values`. */
int few_values_rehearse(const SweepSettings *settings, Baseline *baseline, Rehearsal *rehearsal);
