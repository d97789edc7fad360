/* Every form of copy, as steps. */
#include "core/api/batch_copy.h"
#include "core/common/heap.h"
#include "playback/host_regions.h"
#include "playback/steps.h"

#include <sys/param.h>

typedef struct {
    uint64_t address; /* 0 for an array. */
    uint64_t pitch, height;
} End;

typedef struct {
    const Driver *driver;
    Steps *steps;
    uint64_t width, height, depth;
} Decoder;

static HostRows rows_at(const Decoder *decoder, End end) {
    uint64_t pitch = MAX(end.pitch, decoder->width);
    return (HostRows){end.address,    decoder->width, decoder->height,
                      decoder->depth, pitch,          pitch * MAX(end.height, decoder->height)};
}

static Residence residence_of_end(const Decoder *decoder, End end) {
    return end.address ? host_regions_locate(end.address, decoder->driver) : LIVES_ON_DEVICE;
}

static bool is_on_host(Residence residence) {
    return residence == LIVES_PINNED || residence == LIVES_PAGEABLE;
}

static void add(const Decoder *decoder, End to, End from) {
    if (!decoder->width || !decoder->height || !decoder->depth)
        return;
    Residence destination = residence_of_end(decoder, to);
    Residence source = residence_of_end(decoder, from);
    bool reaches_host = is_on_host(destination) || destination == LIVES_MANAGED;
    Step step = {.type = STEP_NOTHING};
    if (!is_on_host(destination) && is_on_host(source))
        step = (Step){STEP_UPLOAD, .host = rows_at(decoder, from), .residence = source, .other = to.address};
    else if (reaches_host && source != LIVES_PAGEABLE)
        step = (Step){source == LIVES_PINNED ? STEP_HOST_COPY : STEP_DOWNLOAD, .host = rows_at(decoder, to),
                      .residence = destination, .other = from.address};
    APPEND(decoder->steps->items, decoder->steps->count) = step;
}

static void add_line(Decoder *decoder, uint64_t to, uint64_t from, uint64_t size) {
    decoder->width = size;
    decoder->height = decoder->depth = 1;
    add(decoder, (End){.address = to}, (End){.address = from});
}

static End end_in_box(CUmemorytype type, const void *host, CUdeviceptr device, uint64_t x, uint64_t row, End shape) {
    if (type != CU_MEMORYTYPE_ARRAY)
        shape.address = (type == CU_MEMORYTYPE_HOST ? ARG(host) : device) + row * shape.pitch + x;
    return shape;
}

#define END(copy, side, z, rows)                                                                                       \
    end_in_box((copy)->side##MemoryType, (copy)->side##Host, (copy)->side##Device, (copy)->side##XInBytes,             \
               (z) * (rows) + (copy)->side##Y, (End){0, (copy)->side##Pitch, rows})

static void add_2d(Decoder *decoder, const CUDA_MEMCPY2D *copy) {
    *decoder = (Decoder){decoder->driver, decoder->steps, copy->WidthInBytes, copy->Height, 1};
    add(decoder, END(copy, dst, 0, copy->Height), END(copy, src, 0, copy->Height));
}

/* Also for CUDA_MEMCPY3D_PEER, which has contexts where this has reserved fields. */
static void add_3d(Decoder *decoder, const CUDA_MEMCPY3D *copy) {
    *decoder = (Decoder){decoder->driver, decoder->steps, copy->WidthInBytes, copy->Height, copy->Depth};
    add(decoder, END(copy, dst, copy->dstZ, copy->dstHeight), END(copy, src, copy->srcZ, copy->srcHeight));
}

static uint64_t element_size(const Decoder *decoder, const BatchOperation *operation) {
    const BatchOperand *operand = operation->from.type == OPERAND_ARRAY ? &operation->from : &operation->to;
    CUDA_ARRAY3D_DESCRIPTOR about = {0};
    if (operand->type != OPERAND_ARRAY)
        return 1;
    DRIVER_CALL(decoder->driver, cuArray3DGetDescriptor, ARG(&about), ARG(operand->array));
    return array_channel_bytes(about.Format) * about.NumChannels;
}

static End end_of_operand(const BatchOperand *operand, uint64_t element) {
    if (operand->type == OPERAND_ARRAY)
        return (End){0};
    return (End){operand->address, operand->row_length * element, operand->layer_height};
}

static void add_operation(Decoder *decoder, const BatchOperation *operation) {
    uint64_t element = element_size(decoder, operation);
    Extent extent = operation->extent;
    *decoder = (Decoder){decoder->driver, decoder->steps, extent.width * element, extent.height, extent.depth};
    add(decoder, end_of_operand(&operation->to, element), end_of_operand(&operation->from, element));
}

static uint64_t address_in(const Call *call, ApiFieldId field) {
    int arg = call_find_arg(call, field);
    return call->variant->args[arg].role == API_OBJECT ? 0 : call->args[arg];
}

void transfers_decode(const Driver *driver, const Call *call, Steps *steps) {
    Decoder decoder = {.driver = driver, .steps = steps};
    const void *box = call->variant->call->node ? call_node(call) : call_pointer(call, FIELD_copy);
    const BatchOperation *operations = call_pointer(call, FIELD_ops);
    const uint64_t *destinations = call_pointer(call, FIELD_dsts);
    if (box && !call->variant->call->node && call->variant->args[0].width == sizeof(CUDA_MEMCPY2D)) {
        add_2d(&decoder, box);
    } else if (box) {
        add_3d(&decoder, box);
    } else if (call_pointer(call, FIELD_op)) {
        add_operation(&decoder, call_pointer(call, FIELD_op));
    } else if (operations) {
        for (size_t i = 0; i < arg_count(call); i++)
            add_operation(&decoder, &operations[i]);
    } else if (destinations) {
        const uint64_t *sources = call_pointer(call, FIELD_srcs);
        const size_t *sizes = call_pointer(call, FIELD_sizes);
        for (size_t i = 0; sources && sizes && i < arg_count(call); i++)
            add_line(&decoder, destinations[i], sources[i], sizes[i]);
    } else if (call_find_arg(call, FIELD_dst) >= 0) {
        add_line(&decoder, address_in(call, FIELD_dst), address_in(call, FIELD_src), arg_size(call));
    }
}
