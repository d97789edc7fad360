/* usage: runtime_names [FIRST]    Calls each function of the CUDA runtime, in each form that may take another route to
 * the driver, from case number FIRST on. runtime_names.py records that, and lists the driver calls of each function.
 * Graphics interoperation is left out. runtime_names/cases.h describes the output. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#pragma nv_diag_suppress 1215, 1444 /* The same, for nvcc. */

#include "runtime_names/cases.h"
#include "runtime_names/copies.h"
#include "runtime_names/devices.h"
#include "runtime_names/graphs.h"
#include "runtime_names/kernels.h"
#include "runtime_names/memory.h"
#include "runtime_names/streams.h"

int main(int argc, char **argv) {
    start_cases(argc > 1 ? atoi(argv[1]) : 0);
    memory_cases();
    copy_cases();
    stream_cases();
    kernel_cases();
    graph_cases();
    device_cases();
    puts("end");
    return 0;
}
