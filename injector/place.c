#include "injector/place.h"

#include "core/common/index.h"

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
        if (call_value(call, creates ? "prop.location.type" : "desc.location.type") == CU_MEM_LOCATION_TYPE_DEVICE)
            return (int)call_value(call, creates ? "prop.location.id" : "desc.location.id");
    }
    return call_find_arg(call, "device") >= 0 ? (int)call_value(call, "device") : current_device(driver);
}

static uint64_t named_context(const Call *call) {
    ApiCallId id = call->variant->call->id;
    return id == API_cuCtxSynchronize || id == API_cuCtxRecordEvent ? call_value(call, "context") : 0;
}

CallPlace place_of(const Driver *driver, const Call *call, uint32_t thread) {
    CallPlace place = {.context = named_context(call)};
    if (!place.context)
        place.context = current_context(driver);
    CUstream stream = call_stream(call);
    bool is_default = stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
    if (!stream || call->variant->call->id == API_cuStreamDestroy || (is_default && !place.context))
        return place;

    int capture = CU_STREAM_CAPTURE_STATUS_NONE;
    unsigned flags = CU_STREAM_DEFAULT;
    place.is_legacy = stream == CU_STREAM_LEGACY;
    if (!place.is_legacy)
        DRIVER_CALL(driver, cuStreamIsCapturing, ARG(stream), ARG(&capture));
    place.is_capturing = capture != CU_STREAM_CAPTURE_STATUS_NONE;
    if (is_default) {
        place.stream = hash_word(place.context, place.is_legacy ? 0 : thread) | 1;
    } else {
        place.stream = (uintptr_t)stream;
        DRIVER_CALL(driver, cuStreamGetCtx, ARG(stream), ARG(&place.context));
        if (!place.is_capturing) /* Measured: asking for the flags invalidates a capture. */
            DRIVER_CALL(driver, cuStreamGetFlags, ARG(stream), ARG(&flags));
    }
    place.is_blocking = !place.is_capturing && !(flags & CU_STREAM_NON_BLOCKING);
    return place;
}
