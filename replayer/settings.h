/* How to replay. cufault hands this to cufault-replay as a file. */
#pragma once

#include "core/session/session.h"

typedef enum { PRESSURE_LIMIT, PRESSURE_BALLAST, PRESSURE_NONE } Pressure;

typedef struct {
    Pressure pressure;
    bool is_concurrent, keeps_timing, forces_faults, syncs_each;
    uint64_t kernel_ns, timeout_ns;
    int recorded_devices, devices_here; /* 0 if device numbers are to stay as they are. */
    int device_map[SESSION_MAX_DEVICES];
} ReplaySettings;
