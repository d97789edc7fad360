/* Runs one runtime call between two fences, which show in a trace as cuMemAddressFree. The size of the opening fence is
 * twice the case's number plus 1, and that of the closing one is 1 more. The program prints these lines:
 *
 *   case NUMBER NAME FILE:LINE    a case begins
 *   error TEXT                    something failed in it
 *   resume NUMBER                 that case needs a new process
 *   end                           there are no more cases */
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <initializer_list>
#include <unistd.h>

/* The set-up and then the arguments are evaluated before the opening fence, and only if the case is run. */
#define NAMED_CASE(name, set_up, function, ...)                                                                        \
    do {                                                                                                               \
        if (begin_case(name, __FILE__, __LINE__)) {                                                                    \
            set_up;                                                                                                    \
            end_case([](auto &&...arguments) {                                                                         \
                open_fence();                                                                                          \
                return function(arguments...);                                                                         \
            }(__VA_ARGS__));                                                                                           \
        }                                                                                                              \
    } while (0)

/* Each spells the name itself, since the headers of CUDA 12 turn some names into others. */
#define CASE(function, ...) NAMED_CASE(#function, , function, __VA_ARGS__)
#define AFTER(set_up, function, ...) NAMED_CASE(#function, set_up, function, __VA_ARGS__)

/* The runtime looks a kernel or a symbol up only once, so this is two cases: the first use in a process, and a later.
 */
#define FIRST_AND_LATER(function, ...)                                                                                 \
    do {                                                                                                               \
        NAMED_CASE(#function, need_new_process(), function, __VA_ARGS__);                                              \
        NAMED_CASE(#function, , function, __VA_ARGS__);                                                                \
    } while (0)

static const unsigned seconds_for_a_case = 20;

static int (*address_free)(unsigned long long, size_t);
static int first_case;
static int this_case = -1;
static bool process_is_spent;
static cudaStream_t capturing_stream;

static void report(const char *stage, cudaError_t result) {
    if (result != cudaSuccess)
        printf("error %s gave %s (%d)\n", stage, cudaGetErrorName(result), result);
}

[[noreturn]] static void resume_at(int number) {
    printf("resume %d\n", number);
    _exit(0);
}

static void start_cases(int first) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    first_case = first;
    alarm(3 * seconds_for_a_case);
    cudaError_t result = cudaFree(nullptr);
    if (void *driver = dlopen("libcuda.so.1", RTLD_NOW))
        address_free = reinterpret_cast<decltype(address_free)>(dlsym(driver, "cuMemAddressFree"));
    if (result != cudaSuccess || !address_free) {
        fprintf(stderr, "CUDA did not start: %s\n", cudaGetErrorName(result));
        exit(1);
    }
}

static bool begin_case(const char *name, const char *path, int line) {
    if (++this_case < first_case)
        return false;
    const char *slash = strrchr(path, '/');
    printf("case %d %s %s:%d\n", this_case, name, slash ? slash + 1 : path, line);
    alarm(seconds_for_a_case);
    return true;
}

static void need_new_process() {
    if (this_case != first_case)
        resume_at(this_case);
}

/* For a case that may destroy what later ones would use. */
static void last_in_process() {
    process_is_spent = true;
}

static void open_fence() {
    report("the set-up", cudaGetLastError());
    address_free(0, 2 * this_case + 1);
}

static void end_capture() {
    cudaGraph_t captured = nullptr;
    if (capturing_stream && cudaStreamEndCapture(capturing_stream, &captured) == cudaSuccess)
        cudaGraphDestroy(captured);
    capturing_stream = nullptr;
}

static void end_case(cudaError_t result) {
    address_free(0, 2 * this_case + 2);
    report("the call", result);
    if (process_is_spent)
        resume_at(this_case + 1);
    end_capture();
    result = cudaDeviceSynchronize();
    report("the wait after it", result);
    if (result != cudaSuccess) /* A fault would fail every later case. */
        resume_at(this_case + 1);
    cudaGetLastError();
}
