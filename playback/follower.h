/* Follows the work that a program gives the GPU, to keep its results or to play recorded ones back. */
#pragma once

#include "injector/injector.h"

typedef CUresult CallMaker(const Call *call, void *caller, InjectorNote *note);

/* Call this once in a process, and again in a forked child; in the shelter. False if the session wants neither. */
bool follower_start(Session *session, const Driver *driver, uint32_t process, CallMaker *make);

/* Makes the call, through `make`. `thread` counts from 1. */
CUresult follower_call(const Call *call, void *caller, uint32_t thread, InjectorNote *note);
