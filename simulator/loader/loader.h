/* Between libcufault-loader.so and the simulated libraries. */
#pragma once

#include "core/session/simulated_libraries.h"

/* Each simulated library defines this. It names the function in the run's summary, and returns the library's
 * NOT_SUPPORTED. */
__attribute__((visibility("default"))) int cufault_not_simulated(const char *function);

/* What the program's own copy of a library gives as its version; or `usual`, if there is no copy or it does not say. */
__attribute__((visibility("default"))) int cufault_own_version(SimulatedLibraryId library, int usual);
