#!/usr/bin/env bash
# Every instruction set and thread count of `cpu` passes the corpus, with the same bits.
source "$(dirname "$0")/lib.sh"

selection=("$SOURCE/corpus" "$SOURCE/kernels/cpu/tests" --tier "$1" --exclude 'paddle/*large*' --exclude 'size/offsets:*')
exits 0 "${selection[@]}" --backend cpu,threads=3 --record base.json
exits 0 backends --backend cpu --json -
for option in $(jq -r '"isa=" + .[0].options.isa[]' out) extensions=off; do
  exits 0 "${selection[@]}" --backend "cpu,$option,threads=1" --baseline base.json
  says " 0 new, 0 removed, 0 redefined, 0 not compared"
done
