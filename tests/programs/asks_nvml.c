/* usage: asks_nvml STEP…    As steps, for NVML, which it loads as frameworks do. A question that is refused prints
 * minus its error. The structs are those of nvml.h, which the CUDA headers do not include. */
#include "steps.h"
#include "support.h"

#include <dlfcn.h>
#include <stdint.h>
#include <sys/wait.h>

#define NVML(name, ...) (last_result = ((int (*)())dlsym(nvml, #name))(__VA_ARGS__))

static void *nvml, *gpu;
static int last_result;

static long long total_mib(void) {
    struct {
        uint64_t total, free, used;
    } memory;
    return NVML(nvmlDeviceGetMemoryInfo, gpu, &memory) ? -last_result : (long long)(memory.total / MiB);
}

static long long total_mib_v2(void) {
    struct {
        unsigned version;
        uint64_t total, reserved, free, used;
    } memory = {.version = sizeof memory | 2 << 24};
    return NVML(nvmlDeviceGetMemoryInfo_v2, gpu, &memory) ? -last_result : (long long)(memory.total / MiB);
}

/* How many processes have their memory told. */
static long long holders(unsigned room) {
    struct {
        unsigned pid;
        uint64_t used;
        unsigned gpu_instance, compute_instance;
    } processes[200];
    if (NVML(nvmlDeviceGetComputeRunningProcesses_v3, gpu, &room, processes))
        return -last_result;
    long long told = 0;
    while (room--)
        told += processes[room].used != UINT64_MAX;
    return told;
}

static CUresult allocate(size_t size) {
    start();
    return cuMemAlloc(&(CUdeviceptr){0}, size);
}

static int allocate_in_child(void) {
    int status;
    if (!fork())
        _exit((int)allocate(MiB));
    wait(&status);
    return status;
}

static long long make_step(const char *word, const char *first, const char *second) {
    (void)second;
    STEP("init", NVML(nvmlInit_v2, 0));
    STEP("find", NVML(nvmlDeviceGetHandleByIndex_v2, (unsigned)size_of(first), &gpu));
    STEP("total-mib", total_mib());
    STEP("total-mib-v2", total_mib_v2());
    STEP("holders", holders((unsigned)size_of(first)));
    STEP("version", NVML(nvmlSystemGetDriverVersion, (char[80]){0}, 80));
    STEP("utilization", NVML(nvmlDeviceGetUtilizationRates, gpu, (unsigned[2]){0}));
    STEP("name", NVML(nvmlDeviceGetName, gpu, (char[96]){0}, 96));
    STEP("board", NVML(nvmlDeviceGetBoardId, gpu, &(unsigned){0}));
    STEP("explain", puts(((const char *(*)(int))dlsym(nvml, "nvmlErrorString"))(last_result)) < 0);
    STEP("alloc", allocate(size_of(first)));
    STEP("fork", allocate_in_child());
    STEP("insist", last_result ? (abort(), 0) : 0);
    return make_plain_step(word, first);
}

int main(int argc, char **argv) {
    nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    return argc && nvml ? take_steps(argv + 1, make_step) : 99;
}
