#!/usr/bin/env bash
# A full disk, Ctrl-C or a kill at any moment leaves stored files whole, and no process behind.
source "$(dirname "$0")/lib.sh"
export ASAN_OPTIONS=detect_leaks=0 # that check does not work under strace

sums corpus/sums.lua
echo 'return {}' >corpus/manifest.lua
mkdir corpus/suites
printf 'format 1\nsums:add:n={12,13,14}\n' >corpus/suites/small@1.txt
"$LPRUN" list corpus --suite small 2>&1 | grep '^digest' >digest || true
cat digest >>corpus/suites/small@1.txt
minisign -G -W -p lab.pub -s lab.key >/dev/null
cp "$MISBEHAVING" mine.so # so that its workers name this folder
mine=$PWD/mine.so

# The arena has no name, so it goes with the last process that maps it.
nothing_survives() {
  for _ in $(seq 500); do
    pgrep --full -- "$mine" >survivors || return 0
    sleep 0.01
  done
  xargs kill -KILL <survivors
  fail "$1 left processes behind"
}

# at_every_moment SETUP CHECK ARGUMENT...: strikes lprun at each call that changes a file or a worker.
# CHECK gets the exit status.
at_every_moment() {
  local writes=write,fsync,rename,renameat,renameat2,mkdir,mkdirat,ftruncate call nth mishap status
  $1
  strace -o calls -e "trace=/^(${writes//,/|}|unlink|unlinkat|pipe2|sendto|wait4)$" "$LPRUN" "${@:3}" >out 2>err
  grep -q '^rename' calls || fail "it stored nothing"
  awk -F '(' '/^[a-z]/ { print $1, ++seen[$1] }' calls >moments
  while read -r call nth; do
    for mishap in "signal=KILL:when=$nth" "signal=INT:when=$nth" "error=ENOSPC:when=$nth+"; do
      [[ $mishap = signal* || ,$writes, = *,$call,* ]] || continue
      $1
      status=0
      { env --default-signal=INT strace -o trace -e "inject=$call:$mishap" "$LPRUN" "${@:3}" \
        </dev/null >out 2>err; } 2>/dev/null || status=$?
      [[ $status = 2 || $status -gt 128 || $mishap = error* ]] || fail "$call:$mishap gave status $status"
      $2 $status || fail "$call:$mishap spoiled what was stored"
      [[ $mishap = signal* || -z $(find . -name '*.tmp') ]] || fail "$call:$mishap left a draft"
      find . -name '*.tmp' -prune -exec rm -r {} +
    done
  done <moments
  nothing_survives "${*:3}"
}

# Only a run that did not succeed may leave the old file.
restore() { cp old "$stored"; }
is_old_or_new() { cmp -s "$stored" new || { [ "$1" != 0 ] && cmp -s "$stored" old; }; }

stored=baseline.json
exits 0 corpus --backend "$mine" --seed 1 --record old
exits 0 corpus --backend "$mine" --record new
at_every_moment restore is_old_or_new corpus --backend "$mine" --jobs 1 --record $stored
chmod 600 $stored
exits 0 corpus --backend "$mine" --record $stored
[ "$(stat -c %a $stored)" = 600 ] || fail "a private baseline became public"

stored=corpus/lprun.lock
printf 'format 1\n' >old
exits 0 lock corpus
cp $stored new
at_every_moment restore is_old_or_new lock corpus

certify=(certify corpus --backend "$mine" --jobs 1 --suite small --key lab.key -o certificate)
clear_away() { rm -rf certificate*; }
is_absent_or_valid() {
  [[ $1 != 0 && ! -e certificate ]] ||
    "$LPRUN" verify certificate --public-key lab.pub --corpus corpus >out 2>err
}
at_every_moment clear_away is_absent_or_valid "${certify[@]}"
clear_away
exits 0 "${certify[@]}"
exits 2 "${certify[@]}"
is_absent_or_valid 0 || fail "a second certificate spoiled the first"

# A worker that hangs dies with the runner, and so does its child.
for signal in INT TERM HUP KILL; do
  : >err
  env --default-signal=INT "$LPRUN" corpus --backend "$mine,does=fork-and-hang" >out 2>err &
  for _ in $(seq 1000); do
    [ "$(grep -c hanging err)" != 2 ] || break
    sleep 0.01
  done
  says "hanging as child"
  kill "-$signal" $!
  ! wait $! 2>/dev/null || fail "the run ended well"
  nothing_survives "SIG$signal"
done
