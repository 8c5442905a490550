#!/usr/bin/env bash
# Every instruction set and thread count of `cpu` passes the corpus, with the same bits.
source "$(dirname "$0")/lib.sh"

selection=("$SOURCE/corpus" --tier "$1" --exclude 'paddle/*large*' --exclude 'size/offsets:*')
exits 0 "${selection[@]}" --backend cpu,threads=3 --record base.json
exits 0 backends --backend cpu --json -
for isa in $(jq -r '.[0].options.isa[]' out); do
  exits 0 "${selection[@]}" --backend "cpu,isa=$isa,threads=1" --baseline base.json
  says " 0 new, 0 removed, 0 redefined, 0 not compared"
done
