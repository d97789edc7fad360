/* Streams, events and capture. */
#pragma once

#include "fixtures.h"

static void stream_callback(cudaStream_t, cudaError_t, void *) {
}

static cudaEvent_t finished_event() {
    cudaEvent_t event = new_event();
    cudaEventRecord(event, own_stream());
    cudaEventSynchronize(event);
    return event;
}

static cudaEvent_t event_in(cudaStream_t stream) {
    cudaEvent_t event = new_event();
    cudaEventRecord(event, stream);
    return event;
}

static void event_cases() {
    CASE(cudaEventCreate, out<cudaEvent_t>());
    for (unsigned flags : {cudaEventDefault, cudaEventBlockingSync, cudaEventInterprocess | cudaEventDisableTiming}) {
        CASE(cudaEventCreate, out<cudaEvent_t>(), flags);
        CASE(cudaEventCreateWithFlags, out<cudaEvent_t>(), flags);
    }
    for (auto stream : streams) {
        CASE(cudaEventRecord, new_event(), stream());
        CASE(cudaEventRecordWithFlags, new_event(), stream(), cudaEventRecordDefault);
        CASE(cudaStreamWaitEvent, stream(), event_in(stream()));
    }
    CASE(cudaEventRecordWithFlags, new_event(), capture(), cudaEventRecordExternal);
    CASE(cudaStreamWaitEvent, capture(), finished_event(), cudaEventWaitExternal);
    CASE(cudaEventQuery, finished_event());
    CASE(cudaEventSynchronize, event_in(own_stream()));
    CASE(cudaEventElapsedTime, out<float>(), finished_event(), finished_event());
#if CUDART_VERSION >= 12080 && CUDART_VERSION < 13000
    CASE(cudaEventElapsedTime_v2, out<float>(), finished_event(), finished_event());
#endif
    CASE(cudaEventDestroy, new_event());
}

static void capture_cases() {
    for (cudaStreamCaptureMode mode :
         {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal, cudaStreamCaptureModeRelaxed}) {
        AFTER(capturing_stream = new_stream(), cudaStreamBeginCapture, capturing_stream, mode);
#if CUDART_VERSION >= 12030
        AFTER(capturing_stream = new_stream(), cudaStreamBeginCaptureToGraph, capturing_stream, new_graph(), nullptr,
              nullptr, 0, mode);
#endif
    }
#if CUDART_VERSION >= 13030
    AFTER(capturing_stream = new_stream(), cudaStreamBeginRecaptureToGraph, capturing_stream,
          cudaStreamCaptureModeRelaxed, new_graph());
#endif
    CASE(cudaStreamEndCapture, capture(), out<cudaGraph_t>());
    CASE(cudaThreadExchangeStreamCaptureMode, address_of(cudaStreamCaptureModeGlobal));
    for (auto stream : streams) {
        CASE(cudaStreamIsCapturing, stream(), out<cudaStreamCaptureStatus>());
        CASE(cudaStreamGetCaptureInfo, stream(), out<cudaStreamCaptureStatus>(), out<unsigned long long>(),
             out<cudaGraph_t>());
    }
    CASE(cudaStreamUpdateCaptureDependencies, capture(), nullptr, AFTER_EDGE_DATA(0, cudaStreamSetCaptureDependencies));
}

static void stream_cases() {
    CASE(cudaStreamCreate, out<cudaStream_t>());
    for (unsigned flags : {cudaStreamDefault, cudaStreamNonBlocking}) {
        CASE(cudaStreamCreateWithFlags, out<cudaStream_t>(), flags);
        for (int priority : {0, -1})
            CASE(cudaStreamCreateWithPriority, out<cudaStream_t>(), flags, priority);
    }
    CASE(cudaStreamDestroy, new_stream());
    for (auto stream : {own_stream, default_stream, per_thread_stream}) {
        CASE(cudaStreamQuery, stream());
        CASE(cudaStreamSynchronize, stream());
        CASE(cudaStreamAddCallback, stream(), stream_callback, nullptr, 0);
        CASE(cudaStreamGetPriority, stream(), out<int>());
        CASE(cudaStreamGetFlags, stream(), out<unsigned>());
        CASE(cudaStreamGetId, stream(), out<unsigned long long>());
#if CUDART_VERSION >= 12080
        CASE(cudaStreamGetDevice, stream(), out<int>());
#endif
    }
    for (auto stream : streams) {
        CASE(cudaLaunchHostFunc, stream(), do_nothing, nullptr);
#if CUDART_VERSION >= 13020
        CASE(cudaLaunchHostFunc_v2, stream(), do_nothing, nullptr, 0);
#endif
    }
    CASE(cudaStreamCopyAttributes, new_stream(), own_stream());
    CASE(cudaStreamGetAttribute, own_stream(), cudaStreamAttributePriority, out<cudaStreamAttrValue>());
    CASE(cudaStreamSetAttribute, new_stream(), cudaStreamAttributeAccessPolicyWindow, out<cudaStreamAttrValue>());
    event_cases();
    capture_cases();
}
