/* cuGetProcAddress. The driver decides which variant a request means; its answer is then swapped for the entry point
 * of the variant that it gives the same answer for. Comparing with dlsym would not do: behind a loader, as on WSL2,
 * the two differ. */
#include "core/api/entry.h"
#include "injector/injector.h"
#include "interposer/real_driver.h"

#include <dlfcn.h>

typedef CUresult Lookup(const char *name, void **function, int version, uint64_t flags);
typedef CUresult LookupV2(const char *name, void **function, int version, uint64_t flags, int *status);

static void *real_symbol(const char *symbol) {
    return real_driver()->library ? dlsym(real_driver()->library, symbol) : NULL;
}

static void *answer_for(const char *name, int version, bool per_thread) {
    static int driver_version;
    /* Asking for a version that the driver does not have would put an error in its log. */
    int newest = __atomic_load_n(&driver_version, __ATOMIC_RELAXED);
    if (!newest && DRIVER_CALL(&real_driver()->driver, cuDriverGetVersion, ARG(&newest)) == CUDA_SUCCESS)
        __atomic_store_n(&driver_version, newest, __ATOMIC_RELAXED);
    if (newest && version > newest)
        return NULL;
    uint64_t flags = per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
    Lookup *lookup = (Lookup *)real_symbol("cuGetProcAddress");
    void *function = NULL;
    return lookup && lookup(name, &function, version, flags) == CUDA_SUCCESS ? function : NULL;
}

static void *entry_for_call(const ApiCall *call, void *answer, int version) {
    RealDriver *real = real_driver();
    for (const ApiVariant *variant = call->variants + call->variant_count; variant-- > call->variants;) {
        if (variant->since > version || answer_for(call->name, variant->since, variant->per_thread) != answer)
            continue;
        void *unexported = NULL; /* A loader can be older than its driver, and export less. */
        __atomic_compare_exchange_n(&real->driver.functions[variant->index], &unexported, answer, false,
                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
        return api_entries[variant->index];
    }
    return NULL;
}

static void *swap(const char *name, void *answer, int version) {
    const ApiCall *call = api_find_call(name);
    void *entry;
    if (!strcmp(name, "cuGetExportTable"))
        injector_note_runtime();
    if (!strcmp(name, "cuGetProcAddress")) {
        entry = answer == answer_for(name, GET_PROC_ADDRESS_SINCE, false) ? (void *)api_get_proc_address : NULL;
        if (version >= GET_PROC_ADDRESS_V2_SINCE && answer == answer_for(name, GET_PROC_ADDRESS_V2_SINCE, false))
            entry = (void *)api_get_proc_address_v2;
    } else if (call && call->hooked && version >= call->variants[0].since) {
        entry = entry_for_call(call, answer, version);
    } else {
        return answer;
    }
    if (!entry && real_driver()->session)
        session_doubt(real_driver()->session, DOUBT_UNHOOKED_CALL,
                      "this driver has a version of %s (CUDA %d.%d) that is newer than cufault", name, version / 1000,
                      version % 1000 / 10);
    return entry ? entry : answer;
}

CUresult api_get_proc_address(const char *name, void **function, int version, uint64_t flags) {
    Lookup *lookup = (Lookup *)real_symbol("cuGetProcAddress");
    CUresult result = lookup ? lookup(name, function, version, flags) : CUDA_ERROR_NOT_SUPPORTED;
    if (result == CUDA_SUCCESS && *function)
        *function = swap(name, *function, version);
    return result;
}

CUresult api_get_proc_address_v2(const char *name, void **function, int version, uint64_t flags, int *status) {
    LookupV2 *lookup = (LookupV2 *)real_symbol("cuGetProcAddress_v2");
    CUresult result = lookup ? lookup(name, function, version, flags, status) : CUDA_ERROR_NOT_SUPPORTED;
    if (result == CUDA_SUCCESS && *function)
        *function = swap(name, *function, version);
    return result;
}
