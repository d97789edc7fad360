#include "core/api/entry.h"
#include "simulator/driver/gpu.h"

#include <dlfcn.h>

static void *own_export(const char *symbol) {
    Dl_info self;
    void *library = dladdr((void *)own_export, &self) ? dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *function = library ? dlsym(library, symbol) : NULL;
    if (library)
        dlclose(library);
    dlerror();
    return function;
}

static int look_up(const char *name, int version, bool per_thread, void **function) {
    const ApiCall *call = api_find_call(name);
    *function = NULL;
    if (!strcmp(name, "cuGetProcAddress")) {
        if (version >= GET_PROC_ADDRESS_SINCE)
            *function =
                version >= GET_PROC_ADDRESS_V2_SINCE ? (void *)api_get_proc_address_v2 : (void *)api_get_proc_address;
    } else if (call) {
        bool has_per_thread = call->variants[call->variant_count - 1].per_thread;
        for (const ApiVariant *variant = call->variants; variant < call->variants + call->variant_count; variant++)
            if (variant->since <= version && variant->per_thread == (per_thread && has_per_thread))
                *function = api_entries[variant->index];
    } else {
        /* Every version of a call outside the table is the same stub. Names with a suffix are never found. */
        *function = strchr(name, '_') ? NULL : own_export(name);
        return *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    }
    return *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
}

static CUresult answer(const char *name, void **function, int version, uint64_t flags, int *status) {
    if (!name || !function || version > SIM_DRIVER_VERSION || flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        return CUDA_ERROR_INVALID_VALUE;
    int found = look_up(name, version, flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, function);
    if (status)
        *status = found;
    return CUDA_SUCCESS;
}

CUresult api_get_proc_address_v2(const char *name, void **function, int version, uint64_t flags, int *status) {
    return answer(name, function, version, flags, status);
}

CUresult api_get_proc_address(const char *name, void **function, int version, uint64_t flags) {
    void *found = NULL;
    CUresult result = answer(name, function ? &found : NULL, version, flags, NULL);
    if (found)
        *function = found;
    return result == CUDA_SUCCESS && !found ? CUDA_ERROR_NOT_FOUND : result;
}
