/* What cufault and cufault-probe agree on. */
#pragma once

typedef enum { ROUTE_LINKING, ROUTE_DLOPEN, ROUTE_PROC_ADDRESS, ROUTE_COUNT } ProbeRoute;

enum { PROBE_INJECTED_ERROR = 600, PROBE_SECONDS = 120 };
