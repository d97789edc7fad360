/* unchecked NAME [ARGUMENT]: programs that a run could pass by mistake, or fail by mistake. */
#include "include/cufault.h"
#include "support.h"

#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *argument = "";

static bool is(const char *word) {
    return !strcmp(argument, word);
}

static CUfunction kernel_in(const char *parameters, const char *symbol) {
    char ptx[512];
    CUmodule module;
    CUfunction kernel;
    snprintf(ptx, sizeof ptx, ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry %s(%s){ret;}", symbol,
             parameters);
    MUST(cuModuleLoadData(&module, ptx));
    MUST(cuModuleGetFunction(&kernel, module, symbol));
    return kernel;
}

typedef struct {
    CUdeviceptr data;
    int count;
} View;

/* The pointer is inside a struct, so nothing says that it is one. */
static int launch_with_view(void) {
    CUfunction kernel = kernel_in(".param .align 8 .b8 view[16]", "by_struct");
    CUdeviceptr spare;
    View view = {0, 1};
    if (cuMemAlloc(&spare, MiB))
        return 0;
    bool has_failed = cuMemAlloc(&view.data, MiB);
    if (has_failed && is("falls-back"))
        view.data = spare;
    if (!has_failed || !is("skips"))
        cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&view}, NULL);
    cuCtxSynchronize();
    if (!has_failed)
        cuMemFree(view.data);
    return (int)cuMemFree(spare);
}

static int launch_with_buffer(void) {
    CUfunction kernel = kernel_in(".param .u8 flag, .param .u64 .ptr .global .align 4 data, .param .u32 count", "fill");
    struct {
        char flag;
        CUdeviceptr data;
        int count;
    } parameters = {0};
    size_t size = offsetof(__typeof__(parameters), count) + sizeof(int);
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_BUFFER_POINTER, &parameters,
                     CU_LAUNCH_PARAM_END};
    MUST(cuMemAlloc(&parameters.data, MiB));
    if (is("freed"))
        MUST(cuMemFree(parameters.data));
    MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
    return (int)cuCtxSynchronize();
}

enum { ROUNDS = 40 };
static CUdeviceptr pile[ROUNDS];

static void free_pile(void) {
    for (int i = 0; i < ROUNDS; i++)
        cuMemFree(pile[i]);
}

static int pile_up(void) {
    for (int i = 0; i < ROUNDS; i++) {
        MUST(cuMemAlloc(&pile[i], MiB));
        MUST(cuMemsetD8(pile[i], 0, 1));
        if (i && is("reads-the-last"))
            MUST(cuMemcpyDtoD(pile[i], pile[i - 1], 1));
        for (int earlier = 0; earlier < i && is("reads-all"); earlier++)
            MUST(cuMemcpyDtoD(pile[i], pile[earlier], 1));
        MUST(cuCtxSynchronize());
    }
    return is("frees-at-exit") ? atexit(free_pile) : 0;
}

/* A right one: it waits before it unmaps, whatever the wait returns. */
static int unmap_after_wait(void) {
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    MUST(cuMemAddressReserve(&address, GRAIN, 0, 0, 0));
    MUST(cuMemCreate(&handle, GRAIN, &device_prop, 0));
    MUST(cuMemMap(address, GRAIN, 0, handle, 0));
    MUST(cuMemSetAccess(address, GRAIN, &read_write, 1));
    cuMemsetD8(address, 1, GRAIN);
    cuCtxSynchronize();
    MUST(cuMemUnmap(address, GRAIN));
    MUST(cuMemRelease(handle));
    return (int)cuMemAddressFree(address, GRAIN);
}

static int handle_failure(void) {
    CUdeviceptr memory;
    while (cuMemAlloc(&memory, MiB)) {
        if (is("kills-its-group"))
            kill(0, SIGKILL);
        else if (is("blocks"))
            pause();
        else
            sleep((unsigned)strtoul(argument, NULL, 10));
    }
    return (int)cuMemFree(memory);
}

static int watch_for_leaks(void) {
    CUdeviceptr before;
    CUdeviceptr memory;
    MUST(cuMemAlloc(&before, MiB));
    int watch = cufault_no_leaks_begin();
    MUST(cuMemAlloc(&memory, MiB));
    MUST(cuMemFree(is("leaks") ? before : memory));
    long leaks = cufault_no_leaks_end(watch);
    printf("%ld, can inject: %d\n", leaks, cufault_can_inject());
    return leaks != 0;
}

static int free_twice(void) {
    CUdeviceptr memory;
    MUST(cuMemAlloc(&memory, MiB));
    MUST(cuMemFree(memory));
    cuMemFree(memory);
    return getenv("KEPT") ? 0 : 97;
}

/* Starts itself in the way that the argument names, with an environment of its own. */
static int start_worker(void) {
    char self[4096] = "";
    char command[sizeof self + 32];
    char *argv[] = {self, "free-twice", NULL};
    static char *variables[] = {"KEPT=1", "LD_LIBRARY_PATH=/nowhere", NULL};
    pid_t pid;
    int status = 0;
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        return 96;
    snprintf(command, sizeof command, "'%s' free-twice", self);
    if (is("posix_spawn") || is("posix_spawnp"))
        return (is("posix_spawn") ? posix_spawn : posix_spawnp)(&pid, self, NULL, NULL, argv, variables) ||
               wait(&status) < 0 || status;
    if (is("execve"))
        execve(self, argv, variables);
    if (is("execle"))
        execle(self, self, argv[1], NULL, variables);
    environ = variables;
    if (is("execvp"))
        execvp(self, argv);
    if (is("execl"))
        execl(self, self, argv[1], NULL);
    return is("popen") ? pclose(popen(command, "r")) : system(command); // NOLINT(cert-env33-c)
}

/* What was left of a secret is in the fields that it does not set. */
static int leave_secret_in_struct(void) {
    const char *secret = getenv("API_TOKEN");
    CUmemPoolProps props;
    CUmemoryPool pool;
    for (size_t i = 0; secret && i < sizeof props; i++)
        ((char *)&props)[i] = secret[i % strlen(secret)];
    props.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    props.handleTypes = 0;
    props.location = device_prop.location;
    return !cuMemPoolCreate(&pool, &props);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        int (*run)(void);
    } programs[] = {{"view", launch_with_view},  {"buffer", launch_with_buffer}, {"pile", pile_up},
                    {"unmap", unmap_after_wait}, {"handler", handle_failure},    {"watch", watch_for_leaks},
                    {"free-twice", free_twice},  {"worker", start_worker},       {"struct", leave_secret_in_struct}};
    if (argc > 2)
        argument = argv[2];
    start();
    for (size_t i = 0; argc > 1 && i < sizeof programs / sizeof *programs; i++)
        if (!strcmp(argv[1], programs[i].name))
            return programs[i].run();
    return 98;
}
