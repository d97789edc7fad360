/* The way to the simulated driver. */
#include "simulator/libraries/common/library.h"

#include <dlfcn.h>

CUresult ensure_context(void) {
    CUcontext context = NULL;
    CUresult result = cuCtxGetCurrent(&context);
    if (result == CUDA_ERROR_NOT_INITIALIZED)
        result = cuInit(0);
    if (result || context)
        return result;
    TRY(cuDevicePrimaryCtxRetain(&context, 0));
    return cuCtxSetCurrent(context);
}

/* Only the simulator has the symbol that is looked for, and these libraries are only ever loaded beside it. */
void *unhooked_function(const char *symbol) {
    Dl_info simulator;
    dladdr(dlsym(RTLD_DEFAULT, "cufault_simulator"), &simulator);
    void *library = dlopen(simulator.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    void *function = dlsym(library, symbol);
    dlclose(library);
    return function;
}
