/* Arrays. Each has device memory at an address that the program never sees. */
#include "core/common/heap.h"
#include "simulator/driver/capture.h"
#include "simulator/driver/transfers.h"

enum { MOST_LEVELS = 32 };

/* A mipmap is an array with levels, which lie in its memory. */
typedef struct Array {
    LedgerEntry entry;
    CUDA_ARRAY3D_DESCRIPTOR shape;
    uint64_t address;
    bool is_level;
    unsigned level_count;
    struct Array *levels[MOST_LEVELS];
} Array;

static size_t element_size_of(const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    static const uint8_t channel_sizes[] = {
        [CU_AD_FORMAT_UNSIGNED_INT8] = 1, [CU_AD_FORMAT_UNSIGNED_INT16] = 2, [CU_AD_FORMAT_UNSIGNED_INT32] = 4,
        [CU_AD_FORMAT_SIGNED_INT8] = 1,   [CU_AD_FORMAT_SIGNED_INT16] = 2,   [CU_AD_FORMAT_SIGNED_INT32] = 4,
        [CU_AD_FORMAT_HALF] = 2,          [CU_AD_FORMAT_FLOAT] = 4};
    return (unsigned)shape->Format < COUNT_OF(channel_sizes) ? channel_sizes[shape->Format] * shape->NumChannels : 0;
}

static Extent extent_of(const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    return (Extent){shape->Width * element_size_of(shape), shape->Height ? shape->Height : 1,
                    shape->Depth ? shape->Depth : 1};
}

/* An estimate from a few measurements: the GPU keeps arrays in tiles. */
static uint64_t tiled_size(const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    Extent extent = extent_of(shape);
    return round_up(extent.width, 64) * round_up(extent.height, extent.depth == 1 && extent.height > 64 ? 128 : 8) *
           round_up(extent.depth, extent.depth > 8 ? 16 : 1);
}

static CUresult check_shape(const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    enum {
        PLAIN_FLAGS =
            CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_TEXTURE_GATHER
    };
    unsigned flags = shape->Flags;
    bool is_layered = flags & CUDA_ARRAY3D_LAYERED;
    if ((unsigned)shape->Format > CU_AD_FORMAT_FLOAT && api_constant_name(api_array_formats, shape->Format))
        return not_simulated("compressed, planar or normalized arrays");
    if (flags & ~(unsigned)PLAIN_FLAGS && flags < 0x200)
        return not_simulated("sparse arrays, or arrays for graphics and video");
    REQUIRE(flags <= PLAIN_FLAGS && element_size_of(shape) && shape->NumChannels != 3 && shape->NumChannels <= 4 &&
            shape->Width);
    REQUIRE(is_layered ? shape->Depth != 0 : shape->Height || !shape->Depth);
    REQUIRE(!(flags & CUDA_ARRAY3D_CUBEMAP) ||
            (shape->Width == shape->Height && (is_layered ? shape->Depth % 6 == 0 : shape->Depth == 6)));
    REQUIRE(!(flags & CUDA_ARRAY3D_TEXTURE_GATHER) || (shape->Height && !shape->Depth));
    Extent most = is_layered     ? (Extent){32768, 32768, 2048}
                  : shape->Depth ? (Extent){16384, 16384, 16384}
                                 : (Extent){131072, 65536, 0};
    REQUIRE(shape->Width <= most.width && shape->Height <= most.height && shape->Depth <= most.depth);
    return CUDA_SUCCESS;
}

static CUDA_ARRAY3D_DESCRIPTOR shape_of_level(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned level) {
    size_t *sizes[] = {&shape.Width, &shape.Height, &shape.Depth};
    for (size_t i = 0; i < (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP) ? 2U : 3U); i++)
        *sizes[i] = *sizes[i] >> level ? *sizes[i] >> level : *sizes[i] != 0;
    return shape;
}

static Array *array_create(ApiKind kind, CUDA_ARRAY3D_DESCRIPTOR shape, uint64_t address) {
    Array *array = object_create(kind, sizeof *array, now.context);
    array->shape = shape;
    array->address = address;
    return array;
}

static const Allocation *allocate(uint64_t size) {
    Allocation *memory = blocks_allocate(&now.context->array_heap, size);
    if (memory) /* So that no stale pointer can free it. */
        memory->entry.memory = MEMORY_NONE;
    return memory;
}

static CUresult create_3d(Array **array, const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    TRY(check_shape(shape));
    const Allocation *memory = allocate(tiled_size(shape));
    REQUIRE_OR(memory, OUT_OF_MEMORY);
    *array = array_create(KIND_ARRAY, *shape, memory->entry.start);
    return CUDA_SUCCESS;
}

static CUresult create_2d(Array **array, const CUDA_ARRAY_DESCRIPTOR *shape) {
    return create_3d(array,
                     &(CUDA_ARRAY3D_DESCRIPTOR){shape->Width, shape->Height, 0, shape->Format, shape->NumChannels, 0});
}

static CUresult create_mipmap(Array **mipmap, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned wanted) {
    TRY(check_shape(shape));
    uint64_t offsets[MOST_LEVELS + 1] = {0};
    uint64_t largest = shape->Width | shape->Height | (shape->Flags & CUDA_ARRAY3D_LAYERED ? 0 : shape->Depth);
    unsigned count = 0;
    for (; !count || (count < wanted && largest >> count); count++) {
        CUDA_ARRAY3D_DESCRIPTOR level = shape_of_level(*shape, count);
        offsets[count + 1] = offsets[count] + tiled_size(&level);
    }
    const Allocation *memory = allocate(offsets[count]);
    REQUIRE_OR(memory, OUT_OF_MEMORY);
    *mipmap = array_create(KIND_MIPMAP, *shape, memory->entry.start);
    (*mipmap)->level_count = count;
    for (unsigned i = 0; i < count; i++)
        ((*mipmap)->levels[i] = array_create(KIND_ARRAY, shape_of_level(*shape, i), memory->entry.start + offsets[i]))
            ->is_level = true;
    return CUDA_SUCCESS;
}

static CUresult find(ApiKind kind, const void *handle, Array **array) {
    REQUIRE_OR(*array = object_find(kind, handle), INVALID_HANDLE);
    return CUDA_SUCCESS;
}

static CUresult destroy(const void *handle) {
    ApiKind kind = now.call->variant->call->kind;
    Array *array;
    TRY(find(kind, handle, &array));
    TRY(capture_permits());
    queue_finish(as_pointer(array->entry.context));
    TRY(find(kind, handle, &array));
    if (array->is_level)
        return CUDA_SUCCESS;
    for (unsigned i = 0; i < array->level_count; i++)
        object_destroy(&array->levels[i]->entry);
    allocation_destroy(allocation_at(array->address));
    object_destroy(&array->entry);
    return CUDA_SUCCESS;
}

static CUresult get_level(Array **level, const void *handle, unsigned number) {
    Array *mipmap;
    TRY(find(KIND_MIPMAP, handle, &mipmap));
    REQUIRE(number < mipmap->level_count);
    *level = mipmap->levels[number];
    return CUDA_SUCCESS;
}

static CUresult describe_3d(CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray handle) {
    Array *array;
    TRY(find(KIND_ARRAY, handle, &array));
    *shape = array->shape;
    return CUDA_SUCCESS;
}

static CUresult describe_2d(CUDA_ARRAY_DESCRIPTOR *flat, CUarray handle) {
    CUDA_ARRAY3D_DESCRIPTOR shape;
    TRY(describe_3d(&shape, handle));
    *flat = (CUDA_ARRAY_DESCRIPTOR){shape.Width, shape.Height, shape.Format, shape.NumChannels};
    return CUDA_SUCCESS;
}

/* Only planar arrays have planes, and only those with deferred mapping have requirements. */
static CUresult get_plane(void *plane, CUarray handle) {
    (void)plane;
    return object_find(KIND_ARRAY, handle) ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult get_requirements(void) {
    return CUDA_ERROR_INVALID_VALUE;
}

size_t array_element_size(CUarray handle) {
    const Array *array = object_find(KIND_ARRAY, handle);
    return array ? element_size_of(&array->shape) : 0;
}

CUresult array_box(CUarray handle, Extent corner, Extent extent, Box *box) {
    Array *array;
    TRY(find(KIND_ARRAY, handle, &array));
    Extent whole = extent_of(&array->shape);
    REQUIRE(saturating_add(corner.width, extent.width) <= whole.width &&
            saturating_add(corner.height, extent.height) <= whole.height &&
            saturating_add(corner.depth, extent.depth) <= whole.depth);
    *box = (Box){array->address, (corner.depth * whole.height + corner.height) * whole.width + corner.width,
                 whole.width, whole.width * whole.height, false};
    return CUDA_SUCCESS;
}

HANDLERS(HANDLER(cuArrayCreate_v2, create_2d, NEEDS_CONTEXT | UNSAFE, 1 | 2),
         HANDLER(cuArray3DCreate_v2, create_3d, NEEDS_CONTEXT | UNSAFE, 1 | 2),
         HANDLER(cuMipmappedArrayCreate, create_mipmap, NEEDS_CONTEXT | UNSAFE, 1 | 2),
         HANDLER(cuArrayDestroy, destroy, 0, 0), HANDLER(cuMipmappedArrayDestroy, destroy, 0, 0),
         HANDLER(cuMipmappedArrayGetLevel, get_level, 0, 1), HANDLER(cuArrayGetDescriptor_v2, describe_2d, 0, 1),
         HANDLER(cuArray3DGetDescriptor_v2, describe_3d, 0, 1), HANDLER(cuArrayGetPlane, get_plane, 0, 1),
         HANDLER(cuArrayGetMemoryRequirements, get_requirements, 0, 1),
         HANDLER(cuMipmappedArrayGetMemoryRequirements, get_requirements, 0, 1));
