#!/usr/bin/env bash
# lprun-check-gpu [FOLDER [BACKEND...]]: on a GPU machine, runs the corpus, then compute-sanitizer on
# the quick tier, then the benchmarks, within eight minutes. Logs and reports go to FOLDER, and a
# table comes last. The back ends are cuda and cublas unless others are named.
set -uo pipefail
root=$(dirname "$(dirname "$(realpath "$0")")")
lprun=$root/bin/lprun
corpus=$root/share/lprun/corpus
results=${1:-lprun-gpu-results}
backends=("${@:2}")
[ ${#backends[@]} -gt 0 ] || backends=(cuda cublas)
mkdir -p "$results" || exit 2

# A toolkit is often installed without being on the search paths.
toolkit=${CUDA_HOME:-/usr/local/cuda}
export PATH=$PATH:$toolkit/bin LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$toolkit/lib64

status=0
rows=()

# step NAME DEADLINE ARGUMENT...: runs lprun until DEADLINE seconds after the start at the latest,
# so a step inherits the time that earlier ones left.
step() {
  local name=$1 start=$SECONDS log=$results/${1//[^A-Za-z0-9=.]/-}.log code=0 verdict
  echo "$name ..." >&2
  timeout --kill-after=2 $(($2 > start ? $2 - start : 1)) "$lprun" "${@:3}" \
    --json "${log%.log}.json" >"$log" 2>&1 || code=$?
  verdict=$(tail -n 1 "$log")
  [ $code -lt 124 ] || verdict="did not finish (status $code)"
  # A sanitizer's findings do not fail a case whose results were right.
  if grep -q '^========= ERROR SUMMARY: [1-9]\|^========= Invalid' "$log"; then
    verdict="the sanitizer found errors; $verdict"
    code=1
  fi
  [ $code = 0 ] || status=1
  rows+=("$(printf '%-24s %4d s  %s' "$name" $((SECONDS - start)) "$verdict")")
}

# Each job has a device context of its own, and those take turns on one GPU.
for i in "${!backends[@]}"; do
  step "corpus on ${backends[i]}" $((250 * (i + 2) / (${#backends[@]} + 1))) \
    "$corpus" --backend "${backends[i]}" --jobs $(($(nproc) < 8 ? $(nproc) : 8))
done
step "sanitizer on ${backends[0]}" 360 "$corpus" --tier quick --jobs 1 --backend "${backends[0]}" \
  --worker-wrapper "${LPRUN_SANITIZER:-compute-sanitizer --tool memcheck}"
step benchmarks 470 bench "${backends[@]/#/--backend=}"

echo
grep -h ' ms ' "$results/benchmarks.log" | sed 's|^bench/||; s| *[0-9.]* x [a-zA-Z0-9 ]*$||'
printf '\n%s\n' "Logs and reports are in $results."
printf '%s\n' "${rows[@]}"
exit $status
