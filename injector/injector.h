/* Injection, inside the program: stands between a hooked call and the driver. */
#pragma once

#include "core/api/driver.h"
#include "core/api/injection.h"
#include "core/session/session.h"

/* What the injector did to one call, for whoever records it. */
typedef struct {
    Injection injection;
    const char *rule;
    uint64_t link;
} InjectorNote;

/* Runs the session's scripts. Call this once in a process, and again in a forked child. `fail` is told of an error in a
 * script, and must not return. False, with a doubt noted, if the scripts are out of reach. Call it in the shelter. */
bool injector_start(Session *session, const Driver *driver, void (*fail)(const char *message));

/* Makes the call, or fails it. `thread` counts from 1. `note` is left alone unless something was injected. */
CUresult injector_call(const Call *call, void *caller, uint32_t thread, InjectorNote *note);

/* Turns the driver's figures for a device into those that the program would be given. */
void injector_adjust_memory(int device, uint64_t *free_bytes, uint64_t *total_bytes);

/* Tells that the process has a CUDA runtime, which may be linked into any of its files. */
void injector_note_runtime(void);

/* From now on, if it has not from the start. That is enough for a watch on leaks, but not for a limit. */
void injector_count_memory(void);
