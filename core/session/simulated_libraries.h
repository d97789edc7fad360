/* NVIDIA's libraries that a simulated run replaces. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* It gives the program those names of these libraries that the simulator lacks. See simulator/loader/names.h. */
#define SIMULATED_LOADER "libcufault-loader.so"

typedef enum {
    SIMULATED_DRIVER,
    SIMULATED_NVML,
    SIMULATED_RUNTIME_13,
    SIMULATED_RUNTIME_12,
    SIMULATED_CUBLAS_13,
    SIMULATED_CUBLAS_12,
    SIMULATED_CUBLASLT_13,
    SIMULATED_CUBLASLT_12,
    SIMULATED_CUDNN,
    SIMULATED_NCCL,
    SIMULATED_CUPTI,
    SIMULATED_LIBRARY_COUNT
} SimulatedLibraryId;

typedef struct {
    const char *soname;
    const char *prefix;           /* Of its functions, before a capital letter. */
    const char *unversioned_name; /* If that leads to this version; or NULL. */
} SimulatedLibrary;

static const SimulatedLibrary simulated_libraries[SIMULATED_LIBRARY_COUNT] = {
    [SIMULATED_DRIVER] = {"libcuda.so.1", "cu", "libcuda.so"},
    [SIMULATED_NVML] = {"libnvidia-ml.so.1", "nvml", NULL},
    [SIMULATED_RUNTIME_13] = {"libcudart.so.13", "cuda", "libcudart.so"},
    [SIMULATED_RUNTIME_12] = {"libcudart.so.12", "cuda", NULL},
    [SIMULATED_CUBLAS_13] = {"libcublas.so.13", "cublas", "libcublas.so"},
    [SIMULATED_CUBLAS_12] = {"libcublas.so.12", "cublas", NULL},
    [SIMULATED_CUBLASLT_13] = {"libcublasLt.so.13", "cublasLt", "libcublasLt.so"},
    [SIMULATED_CUBLASLT_12] = {"libcublasLt.so.12", "cublasLt", NULL},
    [SIMULATED_CUDNN] = {"libcudnn.so.9", "cudnn", "libcudnn.so"},
    [SIMULATED_NCCL] = {"libnccl.so.2", "nccl", "libnccl.so"},
    [SIMULATED_CUPTI] = {"libcupti.so.13", "cupti", NULL}};

/* Also by the name that a wheel gives the copy it bundles, such as libcudart-9335f6a2.so.12.4.127. NULL for any other.
 */
static inline const SimulatedLibrary *simulated_library_named(const char *name) {
    enum { HASH_DIGITS = 8 };
    for (const SimulatedLibrary *each = simulated_libraries; each < simulated_libraries + SIMULATED_LIBRARY_COUNT;
         each++) {
        const char *version = strchr(each->soname, '.');
        size_t stem = (size_t)(version - each->soname);
        if (strncmp(name, each->soname, stem) != 0)
            continue;
        const char *rest = name + stem;
        if ((*rest == '-' || *rest == '.') && strspn(rest + 1, "0123456789abcdef") == HASH_DIGITS)
            rest += 1 + HASH_DIGITS;
        size_t length = strlen(version);
        if (!strncmp(rest, version, length) && (!rest[length] || rest[length] == '.'))
            return each;
    }
    return NULL;
}

/* The compiler's own calls have two underscores in front, as __cudaRegisterFunction does. */
static inline bool simulated_library_could_have(const SimulatedLibrary *library, const char *function) {
    const char *name = function + strspn(function, "_");
    size_t length = strlen(library->prefix);
    return !strncmp(name, library->prefix, length) && name[length] >= 'A' && name[length] <= 'Z';
}
