/* Arrays, whose format the runtime gives as the bits of each channel. */
#include "core/common/heap.h"
#include "simulator/runtime/runtime.h"

typedef enum { KIND_SIGNED, KIND_UNSIGNED, KIND_FLOAT, KIND_WITHOUT_CHANNELS } ChannelKind;

typedef struct {
    int bits[4];
    ChannelKind kind;
} Channels;

static const struct {
    CUarray_format format;
    ChannelKind kind;
    int bits;
} formats[] = {{CU_AD_FORMAT_SIGNED_INT8, KIND_SIGNED, 8},
               {CU_AD_FORMAT_SIGNED_INT16, KIND_SIGNED, 16},
               {CU_AD_FORMAT_SIGNED_INT32, KIND_SIGNED, 32},
               {CU_AD_FORMAT_UNSIGNED_INT8, KIND_UNSIGNED, 8},
               {CU_AD_FORMAT_UNSIGNED_INT16, KIND_UNSIGNED, 16},
               {CU_AD_FORMAT_UNSIGNED_INT32, KIND_UNSIGNED, 32},
               {CU_AD_FORMAT_HALF, KIND_FLOAT, 16},
               {CU_AD_FORMAT_FLOAT, KIND_FLOAT, 32}};

static int shape_of(CUDA_ARRAY3D_DESCRIPTOR *shape, const Channels *channels, Triple extent, unsigned flags) {
    REQUIRE(channels && extent.x);
    if (channels->kind > KIND_WITHOUT_CHANNELS)
        return cufault_not_simulated("compressed, planar or normalized arrays");
    *shape = (CUDA_ARRAY3D_DESCRIPTOR){.Width = extent.x, .Height = extent.y, .Depth = extent.z, .Flags = flags};
    for (unsigned i = 0; i < 4; i++) {
        REQUIRE_OR(!channels->bits[i] || (channels->bits[i] == channels->bits[0] && shape->NumChannels == i),
                   ERROR_INVALID_CHANNELS);
        if (channels->bits[i] != 0)
            shape->NumChannels++;
    }
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].kind == channels->kind && formats[i].bits == channels->bits[0])
            shape->Format = formats[i].format;
    return shape->Format && shape->NumChannels != 3 ? 0 : ERROR_INVALID_CHANNELS;
}

static int create(ApiCallId id, void *made, const Channels *channels, Triple extent, unsigned levels, unsigned flags) {
    CUDA_ARRAY3D_DESCRIPTOR shape;
    TRY(shape_of(&shape, channels, extent, flags));
    return CALL_ID(id, 0, ARG(made), ARG(&shape), levels);
}

static int describe(Channels *channels, Triple *extent, unsigned *flags, CUarray array) {
    CUDA_ARRAY3D_DESCRIPTOR shape;
    TRY(CALL(cuArray3DGetDescriptor, ARG(&shape), ARG(array)));
    for (size_t i = 0; channels && i < COUNT_OF(formats); i++) {
        for (unsigned channel = 0; formats[i].format == shape.Format && channel < 4; channel++) {
            channels->bits[channel] = channel < shape.NumChannels ? formats[i].bits : 0;
            channels->kind = formats[i].kind;
        }
    }
    if (extent)
        *extent = (Triple){shape.Width, shape.Height, shape.Depth};
    if (flags)
        *flags = shape.Flags;
    return 0;
}

int array_element_size(CUarray array, size_t *size) {
    Channels channels = {0};
    TRY(describe(&channels, NULL, NULL, array));
    *size = (size_t)(channels.bits[0] + channels.bits[1] + channels.bits[2] + channels.bits[3]) / 8;
    return 0;
}

RUNTIME_EXPORT Channels cudaCreateChannelDesc(int x, int y, int z, int w, ChannelKind kind) {
    return (Channels){{x, y, z, w}, kind};
}

ENTRY(cudaMallocArray, NEEDS_CONTEXT,
      (CUarray * array, const Channels *channels, size_t width, size_t height, unsigned flags),
      create(API_cuArray3DCreate, array, channels, (Triple){width, height, 0}, 0, flags))
ENTRY(cudaMalloc3DArray, NEEDS_CONTEXT, (CUarray * array, const Channels *channels, Triple extent, unsigned flags),
      create(API_cuArray3DCreate, array, channels, extent, 0, flags))
ENTRY(cudaMallocMipmappedArray, NEEDS_CONTEXT,
      (CUmipmappedArray * mipmap, const Channels *channels, Triple extent, unsigned levels, unsigned flags),
      create(API_cuMipmappedArrayCreate, mipmap, channels, extent, levels, flags))
ENTRY(cudaFreeArray, NEEDS_CONTEXT, (CUarray array), array ? CALL(cuArrayDestroy, ARG(array)) : 0)
ENTRY(cudaFreeMipmappedArray, NEEDS_CONTEXT, (CUmipmappedArray mipmap),
      mipmap ? CALL(cuMipmappedArrayDestroy, ARG(mipmap)) : 0)
ENTRY(cudaArrayGetInfo, NEEDS_CONTEXT, (Channels * channels, Triple *extent, unsigned *flags, CUarray array),
      describe(channels, extent, flags, array))
ENTRY(cudaGetChannelDesc, NEEDS_CONTEXT, (Channels * channels, CUarray array), describe(channels, NULL, NULL, array))
FORWARD(cudaGetMipmappedArrayLevel, NEEDS_CONTEXT, cuMipmappedArrayGetLevel)
FORWARD(cudaArrayGetPlane, NEEDS_CONTEXT, cuArrayGetPlane)
FORWARD(cudaArrayGetMemoryRequirements, NEEDS_CONTEXT, cuArrayGetMemoryRequirements)
FORWARD(cudaMipmappedArrayGetMemoryRequirements, NEEDS_CONTEXT, cuMipmappedArrayGetMemoryRequirements)
