#!/usr/bin/env bash
# Submits one run of lprun as a Slurm job array, and its merge as a job that waits for the array.
set -euo pipefail

if [ "${1:-}" = --task ]; then # LPRUN FOLDER ARGUMENT...
  part=$3/shard-$SLURM_ARRAY_TASK_ID
  output=(--json "$part.json")
  [ "$4" != certify ] || output=(-o "$part")
  exec "$2" "${@:4}" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" "${output[@]}" \
    --jobs "$SLURM_CPUS_ON_NODE" --resume
elif [ "${1:-}" = --merge ]; then
  exec "$2" merge "${@:3}"
fi

if [ $# -lt 3 ] || [[ ! $1 =~ ^[1-9][0-9]*$ ]]; then
  cat >&2 <<'END'
usage: lprun-slurm SHARDS FOLDER LPRUN-ARGUMENT... [-- MERGE-OPTION...]

  lprun-slurm 16 job corpus/ --tier full --backend cuda -- --html report.html
  lprun-slurm 4 job certify corpus/ --backend cuda --suite core --seed 7 -- --key lab.key -o certificate

FOLDER, which every node must see, gets each shard's results and log, merge.log and report.json.
SBATCH_PARTITION, SBATCH_GPUS, SBATCH_TIMELIMIT and the like choose the resources. After a time
limit, the same command goes on from where each shard stopped, and runs finished ones again. It
prints the merge's job ID.
END
  exit 2
fi

count=$1 script=$(readlink -f "$0")
lprun=$(readlink -f "${LPRUN:-$(dirname "$script")/lprun}")
mkdir -p "$2"
folder=$(readlink -f "$2")
shift 2
arguments=() parts=()
while [ $# -gt 0 ] && [ "$1" != -- ]; do
  arguments+=("$1")
  shift
done
for ((i = 1; i <= count; i++)); do
  parts+=("$folder/shard-$i$([ "${arguments[0]}" = certify ] || echo .json)")
done
# A shard that never starts must leave a gap, and not the results of an earlier run.
rm -f "$folder"/shard-*.json "$folder"/shard-*/shard.json "$folder/report.json"

logs=${folder//%/%%}
array=$(sbatch --parsable --job-name=lprun --array="1-$count" --requeue --output="$logs/shard-%a.log" \
  "$script" --task "$lprun" "$folder" "${arguments[@]}")
sbatch --parsable --job-name=lprun-merge --dependency="afterany:${array%%;*}" --output="$logs/merge.log" \
  "$script" --merge "$lprun" "${parts[@]}" --json "$folder/report.json" "${@:2}"
