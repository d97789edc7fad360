#include "injector/place.h"

#include "core/common/heap.h"

uint64_t current_context(const Driver *driver) {
    uint64_t context = 0;
    DRIVER_CALL(driver, cuCtxGetCurrent, ARG(&context));
    return context;
}

int current_device(const Driver *driver) {
    int device = -1;
    if (current_context(driver))
        DRIVER_CALL(driver, cuCtxGetDevice, ARG(&device));
    return device;
}

int device_of_call(const Driver *driver, const Call *call) {
    ApiCallId id = call->variant->call->id;
    if (id == API_cuMemCreate || id == API_cuMemSetAccess) {
        bool creates = id == API_cuMemCreate;
        if (call_value(call, creates ? FIELD_prop_location_type : FIELD_desc_location_type) ==
            CU_MEM_LOCATION_TYPE_DEVICE)
            return (int)call_value(call, creates ? FIELD_prop_location_id : FIELD_desc_location_id);
    }
    return call_find_arg(call, FIELD_device) >= 0 ? arg_device(call) : current_device(driver);
}

Residence residence_of(const Driver *driver, uint64_t address) {
    static const CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                                     CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE};
    unsigned type = 0;
    unsigned is_managed = 0;
    CUmemoryPool pool = NULL;
    void *values[] = {&type, &is_managed, &pool};
    /* Unlike cuPointerGetAttribute, this takes an address that it does not know for no error. */
    DRIVER_CALL(driver, cuPointerGetAttributes, COUNT_OF(attributes), ARG(attributes), ARG(values), address);
    if (is_managed)
        return LIVES_MANAGED;
    if (type == CU_MEMORYTYPE_DEVICE)
        return pool ? LIVES_IN_POOL : LIVES_ON_DEVICE;
    return type == CU_MEMORYTYPE_HOST ? LIVES_PINNED : LIVES_PAGEABLE;
}

static uint64_t capture_of(const Driver *driver, CUstream stream) {
    int status = CU_STREAM_CAPTURE_STATUS_NONE;
    uint64_t id = 0;
    DRIVER_CALL(driver, cuStreamIsCapturing, ARG(stream), ARG(&status));
    if (status == CU_STREAM_CAPTURE_STATUS_NONE)
        return 0;
    DRIVER_CALL(driver, cuStreamGetCaptureInfo, ARG(stream), ARG(&status), ARG(&id));
    return id + 1; /* One that has been invalidated has no id. */
}

CallPlace place_of(const Driver *driver, const Call *call, uint32_t thread) {
    CallPlace place = {.context = call_named_context(call)};
    if (!place.context)
        place.context = current_context(driver);
    CUstream stream = call_stream(call);
    bool is_default = stream_is_default(stream);
    if (!stream || call->variant->call->id == API_cuStreamDestroy || (is_default && !place.context))
        return place;

    unsigned flags = CU_STREAM_DEFAULT;
    place.is_legacy = stream == CU_STREAM_LEGACY;
    if (!place.is_legacy)
        place.capture = capture_of(driver, stream);
    place.stream = stream_id(stream, place.context, thread);
    if (!is_default) {
        DRIVER_CALL(driver, cuStreamGetCtx, ARG(stream), ARG(&place.context));
        if (!place.capture) /* Measured: asking for the flags invalidates a capture. */
            DRIVER_CALL(driver, cuStreamGetFlags, ARG(stream), ARG(&flags));
    }
    place.is_blocking = !place.capture && !(flags & CU_STREAM_NON_BLOCKING);
    return place;
}
