/* Launches, questions about kernels and symbols, and libraries. */
#pragma once

#include "fixtures.h"

static cudaError_t launch_with_chevrons(cudaStream_t stream) {
    idle<<<1, 1, 0, stream>>>(0);
    return cudaGetLastError();
}

static cudaLaunchConfig_t launch_configuration(cudaStream_t stream, cudaLaunchAttribute *attribute = nullptr) {
    return {dim3(2), dim3(1), 0, stream, attribute, attribute ? 1u : 0u};
}

static cudaLaunchAttribute cooperative() {
    cudaLaunchAttribute attribute = {cudaLaunchAttributeCooperative};
    attribute.val.cooperative = 1;
    return attribute;
}

static cudaLaunchAttribute cluster() {
    cudaLaunchAttribute attribute = {cudaLaunchAttributeClusterDimension};
    attribute.val.clusterDim = {2, 1, 1};
    return attribute;
}

static const void *untyped_kernel() {
    return reinterpret_cast<const void *>(idle);
}

/* For the templates that take a const T * in early CUDA 12, which a function does not match. */
static const char *typed_kernel() {
    return static_cast<const char *>(untyped_kernel());
}

static size_t no_shared_memory(int) {
    return 0;
}

static void launch_cases() {
    NAMED_CASE("cudaLaunchKernel", need_new_process(), launch_with_chevrons, own_stream());
    for (auto stream : streams) {
        NAMED_CASE("cudaLaunchKernel", , launch_with_chevrons, stream());
        CASE(cudaLaunchKernel, untyped_kernel(), 1, 1, kernel_arguments, 0, stream());
        CASE(cudaLaunchCooperativeKernel, untyped_kernel(), 1, 1, kernel_arguments, 0, stream());
        CASE(cudaLaunchKernelEx, address_of(launch_configuration(stream())), idle, 0);
        CASE(cudaLaunchKernelExC, address_of(launch_configuration(stream())), untyped_kernel(), kernel_arguments);
    }
    for (cudaLaunchAttribute attribute : {cooperative(), cluster()}) {
        CASE(cudaLaunchKernelEx, address_of(launch_configuration(own_stream(), &attribute)), idle, 0);
        CASE(cudaLaunchKernelExC, address_of(launch_configuration(own_stream(), &attribute)), untyped_kernel(),
             kernel_arguments);
    }
    const cudaLaunchConfig_t plain = launch_configuration(nullptr);
    FIRST_AND_LATER(cudaLaunchKernel, typed_kernel(), 1, 1, kernel_arguments);
    FIRST_AND_LATER(cudaLaunchCooperativeKernel, typed_kernel(), 1, 1, kernel_arguments);
    FIRST_AND_LATER(cudaLaunchKernelEx, &plain, idle, 0);
    FIRST_AND_LATER(cudaLaunchKernelExC, &plain, untyped_kernel(), kernel_arguments);
#if CUDART_VERSION < 13000
    CASE(cudaLaunchCooperativeKernelMultiDevice,
         address_of(cudaLaunchParams{reinterpret_cast<void *>(idle), 1, 1, kernel_arguments, 0, own_stream()}), 1);
#endif
}

static void function_cases() {
    FIRST_AND_LATER(cudaFuncGetAttributes, out<cudaFuncAttributes>(), idle);
    FIRST_AND_LATER(cudaFuncSetAttribute, idle, cudaFuncAttributeMaxDynamicSharedMemorySize, 1024);
    FIRST_AND_LATER(cudaFuncSetCacheConfig, idle, cudaFuncCachePreferNone);
    FIRST_AND_LATER(cudaFuncSetSharedMemConfig, untyped_kernel(), cudaSharedMemBankSizeDefault);
    FIRST_AND_LATER(cudaGetFuncBySymbol, out<cudaFunction_t>(), untyped_kernel());
#if CUDART_VERSION >= 12010
    FIRST_AND_LATER(cudaGetKernel, out<cudaKernel_t>(), typed_kernel());
#endif
#if CUDART_VERSION >= 12030
    FIRST_AND_LATER(cudaFuncGetName, out<const char *>(), typed_kernel());
#endif
#if CUDART_VERSION >= 12040
    FIRST_AND_LATER(cudaFuncGetParamInfo, untyped_kernel(), 0, out<size_t>(), out<size_t>());
#endif
#if CUDART_VERSION >= 13020
    FIRST_AND_LATER(cudaFuncGetParamCount, untyped_kernel(), out<size_t>());
#endif
}

static void occupancy_cases() {
    cudaLaunchAttribute attribute = cluster();
    const cudaLaunchConfig_t clustered = launch_configuration(nullptr, &attribute);
    int grid;
    int block;
    FIRST_AND_LATER(cudaOccupancyMaxActiveBlocksPerMultiprocessor, &grid, untyped_kernel(), 32, size_t{0});
    CASE(cudaOccupancyMaxActiveBlocksPerMultiprocessor, &grid, idle, 32, 0);
    FIRST_AND_LATER(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, &grid, idle, 32, 0, 0);
    FIRST_AND_LATER(cudaOccupancyAvailableDynamicSMemPerBlock, out<size_t>(), idle, 1, 32);
    FIRST_AND_LATER(cudaOccupancyMaxPotentialClusterSize, &block, idle, &clustered);
    FIRST_AND_LATER(cudaOccupancyMaxActiveClusters, &grid, idle, &clustered);
    FIRST_AND_LATER(cudaOccupancyMaxPotentialBlockSize, &grid, &block, idle);
    FIRST_AND_LATER(cudaOccupancyMaxPotentialBlockSizeWithFlags, &grid, &block, idle);
    FIRST_AND_LATER(cudaOccupancyMaxPotentialBlockSizeVariableSMem, &grid, &block, idle, no_shared_memory);
    FIRST_AND_LATER(cudaOccupancyMaxPotentialBlockSizeVariableSMemWithFlags, &grid, &block, idle, no_shared_memory);
}

static void symbol_cases() {
    FIRST_AND_LATER(cudaGetSymbolAddress, out<void *>(), symbol);
    CASE(cudaGetSymbolAddress, out<void *>(), constant_symbol);
    FIRST_AND_LATER(cudaGetSymbolSize, out<size_t>(), symbol);
    CASE(cudaGetSymbolSize, out<size_t>(), constant_symbol);
    FIRST_AND_LATER(cudaMemcpyToSymbol, symbol, source(PAGEABLE), 64);
    FIRST_AND_LATER(cudaMemcpyToSymbolAsync, symbol, source(PAGEABLE), 64);
    FIRST_AND_LATER(cudaMemcpyFromSymbol, target(PAGEABLE), symbol, 64);
    FIRST_AND_LATER(cudaMemcpyFromSymbolAsync, target(PAGEABLE), symbol, 64);
}

#if CUDART_VERSION >= 12080
static const char library_code[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                                   ".visible .global .align 4 .u32 plain;\n"
                                   ".visible .global .attribute(.managed) .align 4 .u32 managed;\n"
                                   ".visible .entry idle(.param .u32 unused) { ret; }\n";

static cudaLibrary_t new_library() {
    cudaLibrary_t library = nullptr;
    cudaLibraryLoadData(&library, library_code, nullptr, nullptr, 0, nullptr, nullptr, 0);
    return library;
}

static cudaKernel_t library_kernel() {
    cudaKernel_t kernel = nullptr;
    cudaLibraryGetKernel(&kernel, new_library(), "idle");
    return kernel;
}

static void library_cases() {
    CASE(cudaLibraryLoadData, out<cudaLibrary_t>(), library_code, nullptr, nullptr, 0, nullptr, nullptr, 0);
    CASE(cudaLibraryLoadFromFile, out<cudaLibrary_t>(), temporary_file(library_code), nullptr, nullptr, 0, nullptr,
         nullptr, 0);
    CASE(cudaLibraryUnload, new_library());
    CASE(cudaLibraryGetKernel, out<cudaKernel_t>(), new_library(), "idle");
    CASE(cudaLibraryGetGlobal, out<void *>(), out<size_t>(), new_library(), "plain");
    CASE(cudaLibraryGetManaged, out<void *>(), out<size_t>(), new_library(), "managed");
    CASE(cudaLibraryGetUnifiedFunction, out<void *>(), new_library(), "missing"); /* sm_75 can have none. */
    CASE(cudaLibraryGetKernelCount, out<unsigned>(), new_library());
    CASE(cudaLibraryEnumerateKernels, out<cudaKernel_t>(), 1, new_library());
    CASE(cudaKernelSetAttributeForDevice, library_kernel(), cudaFuncAttributeMaxDynamicSharedMemorySize, 1024, 0);
    CASE(cudaLaunchKernel, library_kernel(), 1, 1, kernel_arguments);
    CASE(cudaLaunchCooperativeKernel, library_kernel(), 1, 1, kernel_arguments);
    CASE(cudaLaunchKernelExC, address_of(launch_configuration(nullptr)), library_kernel(), kernel_arguments);
    CASE(cudaFuncGetAttributes, out<cudaFuncAttributes>(), library_kernel());
    CASE(cudaFuncSetAttribute, library_kernel(), cudaFuncAttributeMaxDynamicSharedMemorySize, 1024);
    CASE(cudaFuncSetCacheConfig, library_kernel(), cudaFuncCachePreferNone);
    CASE(cudaOccupancyMaxActiveBlocksPerMultiprocessor, out<int>(), library_kernel(), 32, 0);
#if CUDART_VERSION >= 13000
    CASE(cudaLaunchKernelEx, address_of(launch_configuration(nullptr)), library_kernel(), 0);
#endif
}
#endif

static void kernel_cases() {
    launch_cases();
    function_cases();
    occupancy_cases();
    symbol_cases();
#if CUDART_VERSION >= 12080
    library_cases();
#endif
}
