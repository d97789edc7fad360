/* For the path of a hooked call, where a jump that is taken costs most: a framework leaves the predictor cold. */
#pragma once

#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define USUALLY(condition) __builtin_expect(!!(condition), 1)
