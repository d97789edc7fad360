#!/usr/bin/env bash
# usage: faults.sh PROJECT [SWEEP_OPTION...] -- PROGRAM [ARGUMENT...]
# A CI job for a machine with no GPU and no CUDA Toolkit. It builds the CMake project in the folder PROJECT into
# build-faults/, runs its tests, and sweeps PROGRAM.
set -euo pipefail
cufault=$(dirname "$(readlink -f "$0")")/../..
export CUFAULT_DRIVER=sim

# This also fetches NVIDIA's compiler and headers, and a recent CMake, where the machine has none.
"$cufault/dev" build
eval "$("$cufault/dev" env)"

cmake -S "$1" -B build-faults
cufault build -- cmake --build build-faults # The simulator needs the shared CUDA runtime.
ctest --test-dir build-faults --output-on-failure
cufault sweep -j 4 --junit sweep.xml "${@:2}"
