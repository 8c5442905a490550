#!/usr/bin/env bash
# neon.sh BUILD-FOLDER: the NEON kernels, cross-built and emulated, give this processor's bits.
source "$(dirname "$0")/lib.sh"
command -v aarch64-linux-gnu-gcc qemu-aarch64 >tools || true
[ "$(wc -l <tools)" = 2 ] || exit 77

cmake -S "$SOURCE" -B "$1" -DLPRUN_KERNELS_ONLY=ON --toolchain "$SOURCE/cmake/aarch64-linux-gnu.cmake"
cmake --build "$1" --parallel "$(nproc)" --target cpu-plugin lprun-worker

cases=("$SOURCE/corpus" "$SOURCE/kernels/cpu/tests")
exits 0 "${cases[@]}" --tier quick --backend cpu --record base.json
exits 0 "${cases[@]}" --tier quick --baseline base.json \
  --backend "$1/lib/lprun/cpu.so,isa=neon,worker=$1/lib/lprun/lprun-worker" \
  --worker-wrapper "qemu-aarch64 -L /usr/aarch64-linux-gnu"
says " 0 new, 0 removed, 0 redefined, 0 not compared"
