/* Kernels with results to check. tests/mocks/computer.c has their twins, for a machine without a GPU. */
#pragma once

#include "tests/programs/support.h"

enum { COUNT = 256, BYTES = COUNT * sizeof(int) };

/* Each sets out[i] = in[i] * FACTOR + addend. The last four words say where it finds those parameters. */
#define KERNEL_PTX(name, factor, parameters, out, in, count, addend)                                                   \
    ".visible .entry " #name "(" parameters ") {\n"                                                                    \
    ".reg .pred %p; .reg .b32 %r<4>; .reg .b64 %d<3>;\n"                                                               \
    "mov.u32 %r0, %tid.x; ld.param.u32 %r1, [" count "]; setp.ge.u32 %p, %r0, %r1; @%p ret;\n"                         \
    "ld.param.u64 %d0, [" out "]; ld.param.u64 %d1, [" in "]; ld.param.u32 %r2, [" addend "];\n"                       \
    "mul.wide.u32 %d2, %r0, 4; cvta.to.global.u64 %d0, %d0; cvta.to.global.u64 %d1, %d1;\n"                            \
    "add.u64 %d0, %d0, %d2; add.u64 %d1, %d1, %d2; ld.global.u32 %r3, [%d1];\n"                                        \
    "mad.lo.s32 %r3, %r3, " #factor ", %r2; st.global.u32 [%d0], %r3; ret; }\n"
#define PLAIN_PTX(name, factor)                                                                                        \
    KERNEL_PTX(name, factor, ".param .u64 out, .param .u64 in, .param .u32 count, .param .u32 addend", "out", "in",    \
               "count", "addend")
#define PACKED_PTX KERNEL_PTX(add_packed, 1, ".param .align 8 .b8 all[32]", "all", "all+8", "all+16", "all+20")

typedef struct {
    CUdeviceptr out, in;
    int count, addend;
    uint64_t unused;
} PackedParameters;

typedef struct {
    CUfunction add, triple, add_packed;
} Kernels;

static inline Kernels load_kernels(void) {
    CUmodule module;
    Kernels kernels;
    MUST(cuModuleLoadData(&module, ".version 6.0\n.target sm_50\n.address_size 64\n" PLAIN_PTX(add, 1)
                                       PLAIN_PTX(triple, 3) PACKED_PTX));
    MUST(cuModuleGetFunction(&kernels.add, module, "add"));
    MUST(cuModuleGetFunction(&kernels.triple, module, "triple"));
    MUST(cuModuleGetFunction(&kernels.add_packed, module, "add_packed"));
    return kernels;
}

static inline CUresult run(CUfunction kernel, CUdeviceptr out, CUdeviceptr in, int count, int addend, CUstream stream) {
    return cuLaunchKernel(kernel, 1, 1, 1, (unsigned)count, 1, 1, 0, stream, (void *[]){&out, &in, &count, &addend},
                          NULL);
}

static inline int *on_host(CUdeviceptr address) {
    return (int *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static inline CUdeviceptr new_memory(size_t size) {
    CUdeviceptr address;
    MUST(cuMemAlloc(&address, size));
    return address;
}

static inline CUdeviceptr new_pinned(size_t size) {
    CUdeviceptr address;
    MUST(cuMemAllocHost((void **)&address, size));
    memset(on_host(address), 0, size);
    return address;
}

static inline CUdeviceptr new_managed(size_t size) {
    CUdeviceptr address;
    MUST(cuMemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL));
    return address;
}

static inline void fill(int *values, int first) {
    for (int i = 0; i < COUNT; i++)
        values[i] = first + i;
}
