/* cudaDeviceProp. As NVIDIA's runtime does, this asks the driver once, at the start. */
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "simulator/runtime/runtime.h"

typedef struct {
    char name[256];
    CUuuid uuid;
    char luid[8];
    unsigned luid_node_mask;
    size_t total_memory;
    char rest[RUNTIME_MAJOR == 12 ? 736 : 712];
} Properties;

/* The members of `rest` in order, and the attributes that fill them. */
static const struct {
    uint8_t attributes[3];
    bool is_size;
    uint8_t only_in;
} members[] = {
    {.attributes = {8}, .is_size = true},   /* sharedMemPerBlock */
    {.attributes = {12}},                   /* regsPerBlock */
    {.attributes = {10}},                   /* warpSize */
    {.attributes = {11}, .is_size = true},  /* memPitch */
    {.attributes = {1}},                    /* maxThreadsPerBlock */
    {.attributes = {2, 3, 4}},              /* maxThreadsDim */
    {.attributes = {5, 6, 7}},              /* maxGridSize */
    {.attributes = {13}, .only_in = 12},    /* clockRate */
    {.attributes = {9}, .is_size = true},   /* totalConstMem */
    {.attributes = {75}},                   /* major */
    {.attributes = {76}},                   /* minor */
    {.attributes = {14}, .is_size = true},  /* textureAlignment */
    {.attributes = {51}, .is_size = true},  /* texturePitchAlignment */
    {.attributes = {15}, .only_in = 12},    /* deviceOverlap */
    {.attributes = {16}},                   /* multiProcessorCount */
    {.attributes = {17}, .only_in = 12},    /* kernelExecTimeoutEnabled */
    {.attributes = {18}},                   /* integrated */
    {.attributes = {19}},                   /* canMapHostMemory */
    {.attributes = {20}, .only_in = 12},    /* computeMode */
    {.attributes = {21}},                   /* maxTexture1D */
    {.attributes = {77}},                   /* maxTexture1DMipmap */
    {.attributes = {69}, .only_in = 12},    /* maxTexture1DLinear */
    {.attributes = {22, 23}},               /* maxTexture2D */
    {.attributes = {73, 74}},               /* maxTexture2DMipmap */
    {.attributes = {70, 71, 72}},           /* maxTexture2DLinear */
    {.attributes = {45, 46}},               /* maxTexture2DGather */
    {.attributes = {24, 25, 26}},           /* maxTexture3D */
    {.attributes = {47, 48, 49}},           /* maxTexture3DAlt */
    {.attributes = {52}},                   /* maxTextureCubemap */
    {.attributes = {42, 43}},               /* maxTexture1DLayered */
    {.attributes = {27, 28, 29}},           /* maxTexture2DLayered */
    {.attributes = {53, 54}},               /* maxTextureCubemapLayered */
    {.attributes = {55}},                   /* maxSurface1D */
    {.attributes = {56, 57}},               /* maxSurface2D */
    {.attributes = {58, 59, 60}},           /* maxSurface3D */
    {.attributes = {61, 62}},               /* maxSurface1DLayered */
    {.attributes = {63, 64, 65}},           /* maxSurface2DLayered */
    {.attributes = {66}},                   /* maxSurfaceCubemap */
    {.attributes = {67, 68}},               /* maxSurfaceCubemapLayered */
    {.attributes = {30}, .is_size = true},  /* surfaceAlignment */
    {.attributes = {31}},                   /* concurrentKernels */
    {.attributes = {32}},                   /* ECCEnabled */
    {.attributes = {33}},                   /* pciBusID */
    {.attributes = {34}},                   /* pciDeviceID */
    {.attributes = {50}},                   /* pciDomainID */
    {.attributes = {35}},                   /* tccDriver */
    {.attributes = {40}},                   /* asyncEngineCount */
    {.attributes = {41}},                   /* unifiedAddressing */
    {.attributes = {36}, .only_in = 12},    /* memoryClockRate */
    {.attributes = {37}},                   /* memoryBusWidth */
    {.attributes = {38}},                   /* l2CacheSize */
    {.attributes = {108}},                  /* persistingL2CacheMaxSize */
    {.attributes = {39}},                   /* maxThreadsPerMultiProcessor */
    {.attributes = {78}},                   /* streamPrioritiesSupported */
    {.attributes = {79}},                   /* globalL1CacheSupported */
    {.attributes = {80}},                   /* localL1CacheSupported */
    {.attributes = {81}, .is_size = true},  /* sharedMemPerMultiprocessor */
    {.attributes = {82}},                   /* regsPerMultiprocessor */
    {.attributes = {83}},                   /* managedMemory */
    {.attributes = {84}},                   /* isMultiGpuBoard */
    {.attributes = {85}},                   /* multiGpuBoardGroupID */
    {.attributes = {86}},                   /* hostNativeAtomicSupported */
    {.attributes = {87}, .only_in = 12},    /* singleToDoublePrecisionPerfRatio */
    {.attributes = {88}},                   /* pageableMemoryAccess */
    {.attributes = {89}},                   /* concurrentManagedAccess */
    {.attributes = {90}},                   /* computePreemptionSupported */
    {.attributes = {91}},                   /* canUseHostPointerForRegisteredMem */
    {.attributes = {95}},                   /* cooperativeLaunch */
    {.attributes = {96}, .only_in = 12},    /* cooperativeMultiDeviceLaunch */
    {.attributes = {97}, .is_size = true},  /* sharedMemPerBlockOptin */
    {.attributes = {100}},                  /* pageableMemoryAccessUsesHostPageTables */
    {.attributes = {101}},                  /* directManagedMemAccessFromHost */
    {.attributes = {106}},                  /* maxBlocksPerMultiProcessor */
    {.attributes = {109}},                  /* accessPolicyMaxWindowSize */
    {.attributes = {111}, .is_size = true}, /* reservedSharedMemPerBlock */
    {.attributes = {99}},                   /* hostRegisterSupported */
    {.attributes = {112}},                  /* sparseCudaArraySupported */
    {.attributes = {113}},                  /* hostRegisterReadOnlySupported */
    {.attributes = {114}},                  /* timelineSemaphoreInteropSupported */
    {.attributes = {115}},                  /* memoryPoolsSupported */
    {.attributes = {116}},                  /* gpuDirectRDMASupported */
    {.attributes = {117}},                  /* gpuDirectRDMAFlushWritesOptions */
    {.attributes = {118}},                  /* gpuDirectRDMAWritesOrdering */
    {.attributes = {119}},                  /* memoryPoolSupportedHandleTypes */
    {.attributes = {121}},                  /* deferredMappingCudaArraySupported */
    {.attributes = {125}},                  /* ipcEventSupported */
    {.attributes = {120}},                  /* clusterLaunch */
    {.attributes = {129}},                  /* unifiedFunctionPointers */
    {.attributes = {130}, .only_in = 13},   /* deviceNumaConfig */
    {.attributes = {131}, .only_in = 13},   /* deviceNumaId */
    {.attributes = {133}, .only_in = 13},   /* mpsEnabled */
    {.attributes = {134}, .only_in = 13},   /* hostNumaId */
    {.attributes = {139}, .only_in = 13},   /* gpuPciDeviceID */
    {.attributes = {140}, .only_in = 13},   /* gpuPciSubsystemID */
    {.attributes = {143}, .only_in = 13},   /* hostNumaMultinodeIpcSupported */
};

static Properties devices[SESSION_MAX_DEVICES];

static int read_device(int device) {
    Properties *properties = &devices[device];
    size_t at = 0;
    TRY(CALL(cuDeviceGetName, ARG(properties->name), sizeof properties->name, device));
    TRY(CALL(cuDeviceGetUuid, ARG(&properties->uuid), device));
    TRY(CALL(cuDeviceTotalMem, ARG(&properties->total_memory), device));
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        size_t width = members[i].is_size ? sizeof(size_t) : sizeof(int);
        bool is_here = !members[i].only_in || members[i].only_in == RUNTIME_MAJOR;
        for (size_t part = 0; is_here && part < 3 && members[i].attributes[part]; part++, at += width) {
            at = round_up(at, width);
            TRY(CALL(cuDeviceGetAttribute, ARG(&properties->rest[at]), members[i].attributes[part], device));
        }
    }
    return 0;
}

static int read_devices(void) {
    for (int device = 0; !runtime_check_device(device); device++)
        TRY(read_device(device));
    return 0;
}

__attribute__((constructor)) static void add_start_step(void) {
    runtime_start_steps[START_READ_PROPERTIES] = read_devices;
}

static int get(Properties *properties, int device) {
    REQUIRE(properties);
    TRY(runtime_check_device(device));
    *properties = devices[device];
    return 0;
}

#if RUNTIME_MAJOR == 12
ENTRY(cudaGetDeviceProperties_v2, NEEDS_DRIVER, (Properties * properties, int device), get(properties, device))
#else
ENTRY(cudaGetDeviceProperties, NEEDS_DRIVER, (Properties * properties, int device), get(properties, device))
#endif
