#!/usr/bin/env bash
# fuzz.sh TESTS-FOLDER [FUZZER SECONDS [TARGET...]]: gives each parser mutations of valid samples.
# They are seeded, unless libFuzzer is given, which keeps what it learns beside itself.
source "$(dirname "$0")/lib.sh"
built=$1
driver=${2:-$built/fuzz/fuzz-seeded}
mkdir template
cd template
source "$SOURCE/runner/tests/fuzz/samples.sh"

names=("${@:4}")
[ $# -gt 3 ] || mapfile -t names < <("$driver" list)
[ ${#names[@]} -gt 0 ] || fail "there is no target"
status=0
for name in "${names[@]}"; do
  cp -a "$scratch/template" "$scratch/$name"
  cd "$scratch/$name"
  if [ $# = 1 ]; then
    "$driver" "$name" "samples/$name"/* </dev/null 2>err || fail "$name, on this input: $(cat -v last-input)"
    continue
  fi
  kept=$(dirname "$driver")/found/$name
  mkdir -p "$kept"
  if "$driver" "$name" "$kept" "samples/$name" -max_total_time="$3" -max_len=16384 -timeout=20 \
    -artifact_prefix="$kept-" </dev/null 2>err; then
    echo "$name: $(grep DONE err)"
  else
    echo "$name FAILED"
    grep -av '^#[0-9]*\s\|^INFO' err | tail -n 80
    status=1
  fi
done
exit $status
