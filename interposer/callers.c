#include "interposer/callers.h"

#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/session/session.h"
#include "core/stacks/capture.h"

/* The stand-in fits the first too, and is the caller when the driver's last act is to call one of its own exports. */
static const char *const nvidias_files[] = {"libcuda.so", SESSION_DRIVER_LINK, "libnvidia-",       "libcudadebugger",
                                            "libcupti",   "libsanitizer-",     "libToolsInjection"};

/* Behind a loader, as under WSL2, the driver may do this in every call. */
static void *_Atomic known[64];

bool caller_is_nvidias(void *caller) {
    void *_Atomic *place = &known[(uintptr_t)caller % COUNT_OF(known)];
    if (*place == caller)
        return true;
    const char *name = stack_module_name(caller);
    for (size_t i = 0; i < COUNT_OF(nvidias_files); i++) {
        if (text_starts_with(name, nvidias_files[i])) {
            *place = caller;
            return true;
        }
    }
    return false;
}
