#!/usr/bin/env bash
# A run that is killed keeps what it finished, and --resume makes it the same as one that was not.
source "$(dirname "$0")/lib.sh"

# A case that repeats goes to the back end alone, so each is finished before the next begins.
cases corpus/a.lua <<'END'
lp.test "add" {
  matrix = { n = { 10, 11, 12, 13, 14 } },
  repeats = 2,
  run = function(p)
    lp.check(lp.input("f32", { p.n }) + lp.input("f32", { p.n }))
  end,
}
END
cp "$MISBEHAVING" mine.so
run=(corpus --jobs 1 --backend cpu --backend "mine.so,does=hang")

# interrupt SIGNAL PROGRESS-FILE LINES ARGUMENT...: stops a run once it has hung at length 13.
interrupt() {
  env --default-signal=INT "$LPRUN" "${@:4}" >out 2>err &
  for _ in $(seq 600); do
    [ "$(grep -sc "" "$2")" != "$3" ] || break
    sleep 0.05
  done
  [ "$(wc -l <"$2")" = "$3" ] || fail "$2 does not hold the finished cases"
  if [ "$1" = KILL ]; then
    "$LPRUN" "${@:4}" >out 2>err && fail "two runs shared their progress"
    says "another run is writing the same output"
  fi
  kill "-$1" $!
  ! wait $! 2>/dev/null || fail "the run ended well"
}

exits 1 "${run[@]}" --timeout 0.5 --json whole.json
[ ! -e whole.json.progress ] || fail "a finished run left its progress behind"
for signal in INT TERM KILL; do
  rm -f report.json.progress
  interrupt $signal report.json.progress 9 "${run[@]}" --json report.json
done
cp report.json.progress progress

# differs WHAT ARGUMENT...
differs() {
  exits 2 "${@:2}" --json report.json --resume
  says "they differ in $1"
  cmp -s progress report.json.progress || fail "the progress was not kept"
}
differs "their seed" "${run[@]}" --seed 1
differs "their cases" "${run[@]}" --exclude n=14
differs "their back ends" corpus --backend cpu
cp -p mine.so built.so
touch mine.so
differs "the build" "${run[@]}"
cp -p built.so mine.so
sed -i '1s/"format":1/"format":2/' report.json.progress
exits 2 "${run[@]}" --json report.json --resume
says "newer lprun"

# resumes COUNT
resumes() {
  exits 1 "${run[@]}" --timeout 0.5 --json report.json --resume
  says "resuming after $1 finished cases"
  [ "$(jq 'del(.cases[].history)' report.json)" = "$(jq 'del(.cases[].history)' whole.json)" ] ||
    fail "the resumed run differs from a whole one"
  [ ! -e report.json.progress ] || fail "a finished run left its progress behind"
}
cp progress report.html.progress
exits 1 "${run[@]}" --timeout 0.5 --html report.html --resume
says "resuming after 8 finished cases"
grep -q "Some cases ran without" report.html || fail "the page hides that its histograms are partial"
cp progress report.json.progress
resumes 8
head -c -20 progress >report.json.progress
resumes 7
resumes 0
cp progress report.json.progress
exits 1 "${run[@]}" --timeout 0.5 --json report.json
says "starting afresh"

# What was finished is not run again: a stored verdict stands.
sed '2s/"status":"passed"/"status":"skipped","details":[{"node":-1,"reason":"as stored"}]/' progress >report.json.progress
exits 1 "${run[@]}" --timeout 0.5 --json report.json --resume
says "1 skipped on cpu: as stored"

exits 2 corpus --backend cpu --resume
says "--resume needs a file"

# A certificate's evidence is kept too.
minisign -G -W -p lab.pub -s lab.key >/dev/null
mkdir corpus/suites
printf 'format 1\na:add:n={10,11,12,13,14}\n' >corpus/suites/small@1.txt
certify=(certify corpus --suite small --jobs 1 --backend "mine.so,does=hang-if-asked" --key lab.key)
exits 0 "${certify[@]}" -o whole
MISBEHAVING_HANGS=1 interrupt TERM resumed.progress 4 "${certify[@]}" -o resumed/
[ ! -e resumed ] || fail "half a certificate was left"
exits 0 "${certify[@]}" -o resumed/ --resume
says "resuming after 3 finished cases"
cmp whole/evidence.jsonl resumed/evidence.jsonl || fail "the resumed evidence differs"
