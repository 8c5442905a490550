#!/usr/bin/env bash
# lprun-slurm on a real Slurm of one node, in namespaces of its own that have only loopback.
if [ -z "${IS_UNSHARED:-}" ]; then
  command -v slurmctld >/dev/null && [ "$(id -u)" = 0 ] || exit 77
  IS_UNSHARED=1 exec unshare --net --uts --pid --fork --kill-child --mount-proc bash "$0"
fi
source "$(dirname "$0")/lib.sh"
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, getaddrinfo finds no IPv4
hostname localhost

chmod 755 .
mkdir state spool
head -c 128 /dev/urandom >munge.key
chmod 600 munge.key
export SLURM_CONF=$PWD/slurm.conf
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
AuthInfo=socket=$PWD/munge.socket
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MpiDefault=none
MailProg=/bin/true
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=localhost Default=YES
END
munged --foreground --force --key-file=munge.key --socket="$PWD/munge.socket" --pid-file=munge.pid \
  --seed-file=munge.seed 2>munge.log &
for _ in $(seq 100); do [ -S munge.socket ] || sleep 0.1; done
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D -N localhost >slurmd.log 2>&1 &

# submit ARGUMENT...: waits for the merge, and leaves its state and exit status in `out`.
submit() {
  job=$("$SOURCE/runner/shards/lprun-slurm.sh" "$@")
  for _ in $(seq 300); do
    [ -n "$(squeue --noheader)" ] || break
    sleep 1
  done
  scontrol show job "$job" >out
  tail -n 5 slurm*.log "$2"/*.log >err
}

cases=("$SOURCE/corpus/paddle/bmm.lua" "$SOURCE/corpus/cast/values.lua" --tier quick)
backend=(--backend "faulty,fault=f32-to-bf16-truncates")
exits 1 "${cases[@]}" "${backend[@]}" --json one.json
submit 3 "a job" "${cases[@]}" "${backend[@]}" -- --record merged.baseline
says "JobState=FAILED"
says "ExitCode=1:0"
cmp one.json "a job/report.json" || fail "the array's report is not that of one run"
[ -s merged.baseline ] || fail "the merge did not get its options"

# The manual's example.
lprun-slurm() { submit "$@"; }
ln -s "$SOURCE/corpus" corpus
eval "$(grep -A 1 -x '```sh slurm' "$SOURCE/docs/sharding.md" | tail -n 1)"
says "JobState=COMPLETED"
[ -s report.html ] || fail "the manual's example left no page"

minisign -G -W -p lab.pub -s lab.key >/dev/null
submit 2 parts certify "$SOURCE/corpus" --backend cpu --suite mx --seed 7 -- --key lab.key -o certificate
says "JobState=COMPLETED"
exits 0 verify certificate --public-key lab.pub
