/* cufault-probe asks a driver about itself, so that neither cufault nor the program has to. It creates no context.
 *
 *   cufault-probe describe LIBRARY    prints facts, a "key<TAB>value" line each
 *   cufault-probe version SONAME FILE prints the version of a copy of one of the libraries that the simulator has
 *   cufault-probe exercise            makes calls by each route, and exits with a bit set for each that was not failed
 */
#include "tool/runner/probe.h"
#include "core/api/driver.h"
#include "core/api/entry.h"
#include "core/api/errors.h"
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/session/session.h"
#include "core/session/simulated_libraries.h"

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

/* Under WSL2, libcuda.so.1 is a loader, and the driver lies among those of Windows. */
static void name_driver_behind(void *library, const char *path) {
    __typeof__(api_get_proc_address) *lookup = dlsym(library, "cuGetProcAddress");
    void *function = NULL;
    Dl_info owner;
    if (lookup && lookup("cuInit", &function, GET_PROC_ADDRESS_SINCE, 0) == CUDA_SUCCESS && dladdr(function, &owner) &&
        strcmp(owner.dli_fname, path) != 0)
        printf("driver.behind\t%s\n", owner.dli_fname);
}

/* NVML takes long to start, so it is asked only where no kernel module can be, as under WSL2. */
static void describe_version_and_nvml(void) {
    struct link_map *map = NULL;
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (nvml && dlinfo(nvml, RTLD_DI_LINKMAP, &map) == 0)
        printf("driver.nvml\t%s\n", map->l_name);
    OWNED char *of_module = file_read("/sys/module/nvidia/version", 256, NULL);
    int (*start)(void) = nvml ? dlsym(nvml, "nvmlInit_v2") : NULL;
    int (*ask)(char *, unsigned) = nvml ? dlsym(nvml, "nvmlSystemGetDriverVersion") : NULL;
    char of_nvml[80];
    if (of_module)
        printf("driver.version\t%.*s\n", (int)strcspn(of_module, "\n"), of_module);
    else if (start && ask && !start() && !ask(of_nvml, sizeof of_nvml))
        printf("driver.version\t%s\n", of_nvml);
}

static void describe_refusal(void *library, const char *path, int error) {
    int (*explain)(int, const char **) = dlsym(library, "cuGetErrorString");
    const char *words = NULL;
    printf("problem\t%s says %s", path, error_name(error).text);
    if (explain && explain(error, &words) == CUDA_SUCCESS && words)
        printf(" (%.*s)", (int)strcspn(words, "\n"), words);
    putchar('\n');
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
    bool is_real = !dlsym(library, "cufault_simulator");
    printf("driver\t%s\ndriver.path\t%s\n", is_real ? "real" : "sim", map->l_name);
    int version = 0;
    int count = 0;
    DRIVER_CALL(&driver, cuDriverGetVersion, ARG(&version));
    printf("driver.cuda\t%d\n", version);
    CUresult result = DRIVER_CALL(&driver, cuInit, 0);
    if (result == CUDA_SUCCESS)
        result = DRIVER_CALL(&driver, cuDeviceGetCount, ARG(&count));
    if (!count)
        describe_refusal(library, map->l_name, result ? (int)result : CUDA_ERROR_NO_DEVICE);
    printf("gpu.count\t%d\n", count);
    for (int ordinal = 0; ordinal < count && ordinal < SESSION_MAX_DEVICES; ordinal++)
        describe_gpu(&driver, ordinal);
    if (is_real && count) {
        name_driver_behind(library, map->l_name);
        describe_version_and_nvml();
    }
}

static int version_of(SimulatedLibraryId id, void *library) {
    int version = 0;
    void *function;
    if (id == SIMULATED_CUBLAS_12 || id == SIMULATED_CUBLAS_13) {
        if ((function = dlsym(library, "cublasGetVersion_v2")))
            ((int (*)(void *handle, int *))function)(NULL, &version);
    } else if (id == SIMULATED_CUBLASLT_12 || id == SIMULATED_CUBLASLT_13 || id == SIMULATED_CUDNN) {
        if ((function = dlsym(library, id == SIMULATED_CUDNN ? "cudnnGetVersion" : "cublasLtGetVersion")))
            version = (int)((size_t(*)(void))function)();
    } else if ((function = dlsym(library, id == SIMULATED_NCCL ? "ncclGetVersion" : "cudaRuntimeGetVersion"))) {
        ((int (*)(int *))function)(&version);
    }
    return version;
}

/* A library may print a log of its own, and unloading one takes time. */
static int print_version(const char *soname, const char *path) {
    int answer = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    const SimulatedLibrary *kind = simulated_library_named(soname);
    void *library = kind ? dlopen(path, RTLD_LAZY) : NULL;
    if (!library)
        return STATUS_TROUBLE;
    dprintf(answer, "%d", version_of((SimulatedLibraryId)(kind - simulated_libraries), library));
    _exit(0);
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
    if (argc == 4 && !strcmp(argv[1], "version"))
        return print_version(argv[2], argv[3]);
    if (argc != 3 || strcmp(argv[1], "describe") != 0)
        return STATUS_TROUBLE;
    describe(argv[2]);
    return 0;
}
