/* Recording, inside the program. Once a thread has its lane, it shares nothing with other threads. */
#pragma once

#include "recorder/lane.h"

/* One thread's part. Starts zeroed, but for `number`. */
typedef struct {
    Lane *lane;
    uint32_t number;
} RecorderThread;

/* Call this once in a process, and again in a forked child. */
void recorder_start(Session *session, uint32_t process_number, bool is_fork);

/* The lane that has the call, or NULL if it is not being recorded. The next two are then not to be called. */
Lane *recorder_enter(RecorderThread *thread, const Call *call, void *caller);

/* Notes the time. Whatever is learnt about the call afterwards does not count as its duration. */
uint64_t recorder_returned(const Lane *lane);

/* With `has_remark`, the lane's remark goes with the call. */
void recorder_write(Lane *lane, const Call *call, void *caller, CUresult result, uint64_t end, bool has_remark);

/* A plain call is one whose record has only its caller for a stack, and its arguments as they are at its return. If the
 * thread is ready, the last two can replace recorder_enter, and for recorder_write of a success with no remark. */
bool recorder_is_plain(const ApiVariant *variant);
bool recorder_is_ready(const RecorderThread *thread);
void recorder_enter_plain(Lane *lane, const ApiVariant *variant, const Call *call, void *caller);
void recorder_write_plain(Lane *lane, const ApiVariant *variant, const Call *call, void *caller, uint64_t end);

/* Leaves a lane that its thread no longer has for another thread to take, unless a call in it never returned. */
void recorder_give_back(Lane *lane);
