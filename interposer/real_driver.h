/* The driver behind the interposer. The loader has already loaded it, as a dependency under another name. */
#pragma once

#include "core/api/driver.h"
#include "core/session/session.h"

typedef struct {
    void *library;
    Driver driver;
    Session *session; /* NULL if the interposer was loaded from outside a run. It then only forwards. */
} RealDriver;

/* Safe from any thread, and before this library's constructor has run. */
RealDriver *real_driver(void);
