#!/usr/bin/env bash
# lprun probe recovers what a back end does, and the corpus passes under the profile that it writes.
source "$(dirname "$0")/lib.sh"

# declares FAMILY FORMAT JSON: the profile's departures there are just these.
declares() {
  holds "[.departures[] | select(.operators == [\"$1\"] and any(.formats[]; . == \"$2\"))
          | del(.operators, .formats)] | add == $3" profile.json
}

exits 0 probe --backend cpu
holds '. == {format: 1, departures: []}'
says "from f32 it rounds nearest-even; overflow gives nan"

chops='{accumulator_rounding: "any"}'
chops_at_14='{accumulator_bits: 14, accumulator_rounding: "any"}'
for unit in v100 a100 ada h100 b200; do
  exits 0 probe --backend emulated,unit=$unit -o profile.json
  declares product f16 "$chops"
  case $unit in
  ada | h100) declares product e4m3fn "$chops_at_14" && declares product e5m2 "$chops_at_14" ;;
  b200) declares product e4m3fn "$chops" ;;
  *) declares product e4m3fn null ;;
  esac
  exits 0 "$SOURCE/corpus" --exclude 'paddle/*large*' \
    --tier "${1:-quick}" --backend emulated,unit=$unit,rest=skip --profile profile.json
done

# finds FAULT FAMILY FORMAT JSON
finds() {
  exits 0 probe --backend "faulty,fault=$1" -o profile.json
  declares "${@:2}"
  holds '.departures | length == 1' profile.json
}
finds f32-matmul-in-tf32 product f32 '{tf32_operands: true}'
finds bf16-matmul-sums-in-bf16 product bf16 '{accumulator_bits: 8}'
finds f16-matmul-rounds-products product f16 '{narrow_steps: true}'
finds bf16-sub-flushes-inputs elementwise bf16 '{flush_subnormals: true}'
finds f32-to-f16-flushes-results cast f16 '{flush_subnormals: true}'
finds f32-div-by-reciprocal elementwise f32 '{reciprocal_division: true}'
finds fused-f16-multiply-add-contracts elementwise f16 '{excess_precision: true}'

# No profile excuses a wrong cast.
exits 0 probe --backend faulty,fault=f32-to-bf16-truncates
says "rounds toward-zero, which is a fault"
holds '.departures == []'
exits 0 probe --backend faulty,fault=f32-to-e4m3fn-saturates
says "overflow gives 448, which is a fault"

exits 2 probe --backend "$MISBEHAVING,does=skip-all"
says "runs none of the probes"
