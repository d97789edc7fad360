/* On the simulator, each of PyTorch's operators goes from the dispatcher through Python to a kernel in the interposer,
 * and back (interposer/operators.h). A stack has none of that, so it is the one that a GPU gives:
 *
 *     at::native::copy_           libtorch_cpu.so
 *     pybind11's dispatcher       libtorch_python.so   \
 *     method_vectorcall           python                |
 *     kernel                      libcuda.so.1          | a detour
 *     cfunction_call              python                |
 *     PythonKernelHolder          libtorch_python.so   /
 *     at::_ops::copy_::call       libtorch_cpu.so
 */
#pragma once

#include "core/stacks/packed.h"

/* Returns how many frames are left. */
size_t detours_drop(CodeAddress *frames, size_t count);
