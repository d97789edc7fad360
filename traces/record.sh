#!/bin/sh
# usage: record.sh PREFIX OUTPUT_FOLDER    Makes the sample traces on a real GPU, from a build folder or a bundle.
set -eu
prefix=$(readlink -f "$1")
output=$(readlink -f "$2")
cd "$(dirname "$(readlink -f "$0")")/.."
PATH=$prefix/bin:$prefix/examples:$PATH
export CUFAULT_DRIVER=real

cufault record --force -o "$output/pool.db" -- pool_careful
cufault inject --force -o "$output/pool-fragile-not-ready.db" examples/pool/not_ready.lua -- pool_fragile || [ $? = 1 ]
cufault inject --force -o "$output/pool-careful-recovers.db" examples/pool/not_ready.lua examples/pool/deferred_oom.lua \
    -- pool_careful
cufault record --force -o "$output/wsl2-pool-not-ready.db" --platform wsl2 --seed 1 -- pool_fragile 505 || [ $? = 1 ]
cufault record --force -o "$output/wsl2-wait-out-of-memory.db" --platform wsl2 --seed 1 -- waits_fragile || [ $? = 1 ]
cufault sweep --force -o "$output/pool.sweep.db" --driver sim -- pool_careful || [ $? = 1 ]
cd examples/torch
cufault inject --force -o "$output/torch-small-card.db" -e 'limit { device = 800 * MiB }' -- python3 train.py

cd ../results
make
cufault record --force -o "$output/results-checks.db" --results -- ./checks >"$output/results-checks.txt"
cd ../../tests/python_programs
for name in scaler decoding; do
    cufault record --force -o "$output/results-$name.db" --results -- python3 "torch_$name.py" >"$output/results-$name.txt"
done
