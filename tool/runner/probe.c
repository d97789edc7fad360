/* cufault-probe asks a driver about itself, so that neither cufault nor the program has to. It creates no context.
 *
 *   cufault-probe describe LIBRARY    prints facts, a "key<TAB>value" line each
 *   cufault-probe exercise            makes calls by each route, and exits with a bit set for each that was not failed
 */
#include "tool/runner/probe.h"
#include "core/api/driver.h"
#include "core/api/entry.h"
#include "core/api/errors.h"
#include "core/session/session.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

static void describe_gpu(const Driver *driver, int ordinal) {
    char name[256] = "";
    size_t bytes = 0;
    CUmemAllocationProp prop = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = ordinal}};
    DRIVER_CALL(driver, cuDeviceGetName, ARG(name), sizeof name - 1, ordinal);
    printf("gpu.%d.name\t%s\n", ordinal, name);
    if (DRIVER_CALL(driver, cuDeviceTotalMem, ARG(&bytes), ordinal) == CUDA_SUCCESS)
        printf("gpu.%d.memory\t%zu\n", ordinal, bytes);
    if (DRIVER_CALL(driver, cuMemGetAllocationGranularity, ARG(&bytes), ARG(&prop), 0) == CUDA_SUCCESS)
        printf("gpu.%d.granularity\t%zu\n", ordinal, bytes);
    for (const ApiConstant *attribute = api_device_attributes; attribute->name; attribute++) {
        int value;
        if (DRIVER_CALL(driver, cuDeviceGetAttribute, ARG(&value), attribute->value, ordinal) == CUDA_SUCCESS)
            printf("gpu.%d.%s\t%d\n", ordinal, attribute->name, value);
    }
}

static void describe(const char *name) {
    static Driver driver;
    struct link_map *map = NULL;
    void *library = dlopen(name, RTLD_NOW);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) {
        printf("problem\t%s\n", dlerror());
        return;
    }
    driver_bind(&driver, library);
    printf("driver\t%s\ndriver.path\t%s\n", dlsym(library, "cufault_simulator") ? "sim" : "real", map->l_name);
    int version = 0;
    int count = 0;
    DRIVER_CALL(&driver, cuDriverGetVersion, ARG(&version));
    printf("driver.cuda\t%d\n", version);
    CUresult result = DRIVER_CALL(&driver, cuInit, 0);
    if (result == CUDA_SUCCESS)
        result = DRIVER_CALL(&driver, cuDeviceGetCount, ARG(&count));
    if (!count)
        printf("problem\t%s says %s\n", map->l_name, error_name(result ? (int)result : CUDA_ERROR_NO_DEVICE).text);
    printf("gpu.count\t%d\n", count);
    for (int ordinal = 0; ordinal < count && ordinal < SESSION_MAX_DEVICES; ordinal++)
        describe_gpu(&driver, ordinal);
}

static int bit_unless_failed(void *init, ProbeRoute route) {
    return init && ((int (*)(unsigned))init)(0) == PROBE_INJECTED_ERROR ? 0 : 1 << route;
}

static int exercise(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    void *unversioned = dlopen("libcuda.so", RTLD_NOW);
    __typeof__(api_get_proc_address) *lookup = library ? dlsym(library, "cuGetProcAddress") : NULL;
    void *looked_up = NULL;
    if (lookup)
        lookup("cuInit", &looked_up, GET_PROC_ADDRESS_SINCE, 0);
    return bit_unless_failed(dlsym(RTLD_DEFAULT, "cuInit"), ROUTE_LINKING) |
           bit_unless_failed(library ? dlsym(library, "cuInit") : NULL, ROUTE_DLOPEN) |
           bit_unless_failed(unversioned ? dlsym(unversioned, "cuInit") : NULL, ROUTE_DLOPEN) |
           bit_unless_failed(looked_up, ROUTE_PROC_ADDRESS);
}

int main(int argc, char **argv) {
    alarm(PROBE_SECONDS);
    if (argc == 2 && !strcmp(argv[1], "exercise"))
        return exercise();
    if (argc != 3 || strcmp(argv[1], "describe") != 0)
        return STATUS_TROUBLE;
    describe(argv[2]);
    return 0;
}
