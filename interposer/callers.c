#include "interposer/callers.h"

#include "core/common/heap.h"
#include "core/place/libraries.h"
#include "core/stacks/capture.h"

/* Behind a loader, as under WSL2, the driver may do this in every call. */
static void *_Atomic known[64];

bool caller_is_nvidias(void *caller) {
    void *_Atomic *place = &known[(uintptr_t)caller % COUNT_OF(known)];
    if (*place == caller)
        return true;
    /* That fits cufault's own libcuda.so.1 too, which is the caller if the driver's last act is to call an export. */
    bool is_nvidias = library_of(stack_module_name(caller))->is_part_of_driver;
    if (is_nvidias)
        *place = caller;
    return is_nvidias;
}
