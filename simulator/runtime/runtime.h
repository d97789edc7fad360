/* The CUDA runtime, over whatever libcuda.so.1 the program has: the interposer, or the simulator itself. It makes the
 * driver calls that NVIDIA's runtime makes, as recorded on a GPU.
 *
 * It is built once for each RUNTIME_MAJOR, from either toolkit, so it spells out the few types that are not the
 * driver's. The runtime's error codes have the driver's numbers. */
#pragma once

#include "core/api/driver.h"
#include "core/session/session.h"
#include "simulator/checks.h"
#include "simulator/loader/loader.h"

#define RUNTIME_EXPORT __attribute__((visibility("default")))

/* The runtime's own codes. */
enum {
    ERROR_INVALID_CONFIGURATION = 9,
    ERROR_INVALID_PITCH = 12,
    ERROR_INVALID_SYMBOL = 13,
    ERROR_INVALID_CHANNELS = 20,
    ERROR_INVALID_DIRECTION = 21,
    ERROR_DEVICES_UNAVAILABLE = 46,
    ERROR_MISSING_CONFIGURATION = 52,
    ERROR_INVALID_FUNCTION = 98
};

#define REQUIRE(condition) REQUIRE_OR(condition, CUDA_ERROR_INVALID_VALUE)

/* Each function that is exported begins with the first, which makes sure of what it needs, and ends with the second,
 * which keeps the last error. */
typedef enum { NEEDS_NOTHING, NEEDS_DRIVER, NEEDS_CONTEXT } Needs;
int runtime_enter(Needs needs, bool is_per_thread);
int runtime_leave(const char *function, int result, void *caller);
#define LEAVE(result) runtime_leave(__func__, result, __builtin_return_address(0))

/* Under `check`, this puts garbage where the function's frames were. The block below ends the lives of its variables,
 * so that the compiler can jump here. */
int runtime_return(int result);

#define ENTRY_AS(name, needs, is_per_thread, parameters, ...)                                                          \
    RUNTIME_EXPORT int name parameters {                                                                               \
        int outcome = runtime_enter(needs, is_per_thread);                                                             \
        { outcome = LEAVE(outcome ? outcome : (__VA_ARGS__)); }                                                        \
        return runtime_return(outcome);                                                                                \
    }

/* Exports a function whose result is an expression; the second, also its form for the per-thread default stream. */
#define ENTRY(name, needs, parameters, ...) ENTRY_AS(name, needs, false, parameters, __VA_ARGS__)
#define STREAM_ENTRY(name, suffix, parameters, ...)                                                                    \
    ENTRY_AS(name, NEEDS_CONTEXT, false, parameters, __VA_ARGS__)                                                      \
    ENTRY_AS(name##suffix, NEEDS_CONTEXT, true, parameters, __VA_ARGS__)

/* Makes a driver call with the arguments of a row in calls.lua: its first, or a later `form`. */
int runtime_call(ApiCallId id, unsigned form, const uint64_t args[API_MAX_ARGS]);
#define CALL_ID(id, form, ...) runtime_call(id, form, (uint64_t[API_MAX_ARGS]){__VA_ARGS__})
#define CALL_FORM(form, name, ...) CALL_ID(API_##name, form, __VA_ARGS__)
#define CALL(name, ...) CALL_ID(API_##name, 0, __VA_ARGS__)

/* For a function that has the driver call's arguments. All are passed in registers, so six words stand for any. */
#define SIX_WORDS (uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f)
#define FORWARD(name, needs, call) ENTRY(name, needs, SIX_WORDS, CALL_ID(API_##call, 0, a, b, c, d, e, f))
#define STREAM_FORWARD(name, call) STREAM_ENTRY(name, _ptsz, SIX_WORDS, CALL_ID(API_##call, 0, a, b, c, d, e, f))
#define SAME(name) FORWARD(cuda##name, NEEDS_CONTEXT, cu##name)
#define SAME_IN_STREAM(name) STREAM_FORWARD(cuda##name, cu##name)

/* state.c */
bool runtime_is_per_thread(void);
void *runtime_driver_symbol(const char *symbol);
int runtime_check_device(int device);
int runtime_current_device(void);
int runtime_set_device(int device);
int runtime_reset_device(int device);

/* Starts it if need be. */
int runtime_primary_context(int device, CUcontext *context);

/* What starting the runtime involves, in order. properties.c and modules.c each set theirs when the library is loaded.
 */
typedef enum { START_READ_PROPERTIES, START_LOAD_MANAGED, START_STEP_COUNT } StartStep;
extern int (*runtime_start_steps[START_STEP_COUNT])(void);

/* modules.c: what a host address of the program's stands for. Anything unknown is taken to be a kernel's handle. */
int modules_find_kernel(const void *function, CUkernel *kernel);
int modules_find_variable(const void *symbol, CUdeviceptr *address, size_t *size);

/* copies.c */
typedef enum { HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, BY_ADDRESS } Direction;

typedef struct {
    size_t x, y, z;
} Triple;

typedef struct {
    void *address;
    size_t pitch, width, height;
} Pitched;

typedef struct {
    CUarray array;
    Triple corner;
    Pitched memory;
} End;

/* cudaMemcpy3DParms */
typedef struct {
    End from, to;
    Triple extent;
    Direction direction;
} Box;

/* Where there is an array, the program counts widths in its elements. */
int box_lay_out(CUDA_MEMCPY3D *copy, Box box);

/* The address at an offset into a variable, for a copy from it or to it. */
int variable_for_copy(const void *symbol, bool is_source, size_t size, size_t offset, Direction direction,
                      void **inside);

/* launches.c */
typedef struct {
    unsigned x, y, z;
} Dimensions;

int function_of(const void *host, CUfunction *function);

/* arrays.c */
int array_element_size(CUarray array, size_t *size);
