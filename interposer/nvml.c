/* The interposer for libnvidia-ml.so.1. Like the driver's, it exports only the hooked calls, and depends on the real
 * one.
 */
#include "interposer/nvml.h"

#include "core/api/driver.h"
#include "core/session/session.h"
#include "interposer/exports.h"

#include <dlfcn.h>
#include <errno.h>

static Driver real;

CUresult api_enter(const Call *call, void *caller) {
    unsigned variant = call->variant->index;
    return (CUresult)cufault_enter_nvml(variant, call->args, real.functions[variant], caller);
}

__attribute__((constructor)) static void bind_real_library(void) {
    int saved_errno = errno;
    void *library = dlopen(SESSION_NVML_LINK, RTLD_LAZY | RTLD_NOLOAD);
    if (library)
        driver_bind_library(&real, LIBRARY_NVML, library);
    for (size_t i = 0; i < API_VARIANT_COUNT; i++)
        if (api_entries[i] && !real.functions[i])
            withdraw_export(api_entries[i]);
    errno = saved_errno;
}
