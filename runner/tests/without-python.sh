#!/usr/bin/env bash
# A machine without Python loses only the Python back ends, and is told why.
source "$(dirname "$0")/lib.sh"
export LPRUN_PYTHON=$scratch/no-python
sums sums.lua

exits 0 sums.lua
exits 0 backends --json -
holds '.[] | select(.name == "torch") | .unavailable | contains("LPRUN_PYTHON")'
holds '.[] | select(.name == "cpu") | has("unavailable") | not'

touch mine.py
for backend in numpy mine.py; do
  exits 2 sums.lua --backend $backend
  says "No such file or directory (LPRUN_PYTHON names the interpreter)"
done
exits 2 sums.lua --backend troch
says "did you mean torch?"
