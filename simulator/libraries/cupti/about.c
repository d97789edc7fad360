/* A CUPTI that refuses everything. NVIDIA's needs the driver's private tables, and that of CUDA 13.2 recurses until it
 * crashes when it gets none. This way torch.profiler goes on with the host's side alone, as it does with the older. */
#include "simulator/libraries/common/library.h"

enum { CUPTI_ERROR_NOT_SUPPORTED = 27 };

/* A program does without its profiler, so this is no doubt about the run. */
int cufault_not_simulated(UNUSED const char *function) {
    Session *session = session_of_library();
    if (session) {
        session_name_not_simulated(session, "CUPTI");
        session_close(session);
    }
    return CUPTI_ERROR_NOT_SUPPORTED;
}

/* Callers print the text without looking at the result. */
EXPORT int cuptiGetResultString(int result, const char **text) {
    if (text)
        *text = result ? "CUPTI_ERROR_NOT_SUPPORTED" : "CUPTI_SUCCESS";
    return 0;
}

EXPORT __typeof__(cuptiGetResultString) cuptiGetErrorMessage __attribute__((alias("cuptiGetResultString")));
