/* usage: loaded LIBRARY ROUTE [SYMBOL]    Reaches the driver at run time. Prints the result of one allocation or, given
 * a symbol, whether dlsym finds it. */
#include "core/api/entry.h"

#include <dlfcn.h>
#include <stdio.h>

static void *library;
static const char *route;

static void *find(const char *name, const char *symbol) {
    void *function = NULL;
    __typeof__(api_get_proc_address) *lookup = dlsym(library, "cuGetProcAddress");
    __typeof__(api_get_proc_address_v2) *lookup_v2 = dlsym(library, "cuGetProcAddress_v2");
    if (!strcmp(route, "dlsym"))
        return dlsym(library, symbol);
    if (!strcmp(route, "proc_address")) {
        lookup(name, &function, 11080, 0);
        return function;
    }
    if (!strcmp(route, "proc_address_of_itself")) /* As the CUDA runtime does. */
        lookup_v2("cuGetProcAddress", (void **)&lookup_v2, 12000, 0, NULL);
    lookup_v2(name, &function, 12000, 0, NULL);
    return function;
}

int main(int argc, char **argv) {
    if (argc < 3 || !(library = dlopen(argv[1], RTLD_NOW)))
        return 99;
    route = argv[2];
    if (argc > 3)
        return puts(dlsym(library, argv[3]) ? "found" : "missing") < 0;
    __typeof__(cuInit) *init = find("cuInit", "cuInit");
    __typeof__(cuDevicePrimaryCtxRetain) *retain = find("cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRetain");
    __typeof__(cuCtxSetCurrent) *set_current = find("cuCtxSetCurrent", "cuCtxSetCurrent");
    __typeof__(cuMemAlloc) *allocate = find("cuMemAlloc", "cuMemAlloc_v2");
    CUcontext context;
    CUdeviceptr address;
    if (!init || !retain || !set_current || !allocate || init(0) || retain(&context, 0) || set_current(context))
        return 99;
    printf("%d\n", allocate(&address, 4096));
    return 0;
}
