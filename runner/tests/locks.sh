#!/usr/bin/env bash
# The lock notices any drift in a test that runs whole, and `lock` touches only what it ran.
source "$(dirname "$0")/lib.sh"

sums suite/a.lua
sums suite/b.lua
exits 0 suite
says "2 tests are not yet locked"
exits 0 lock suite
cp suite/lprun.lock first.lock
exits 0 suite
never_says "not yet locked"
# The lock is the reference's, whatever a back end does.
exits 1 suite --backend "$MISBEHAVING,does=wrong-bit"
exits 0 suite --backend "$MISBEHAVING,does=skip"

# drifts SED-SCRIPT WHAT
drifts() {
  sums suite/a.lua
  sed -i "$1" suite/a.lua
  exits 2 suite
  says "a:add has drifted"
  says "its $2 differ"
  never_says "b:add"
}
drifts 's/12, //' cases
drifts 's/ + / - /' programs
drifts 's/{ p.n })/{ p.n }, lp.normal(0, 1))/' inputs
exits 0 suite --seed 1
exits 0 suite --filter n=12

exits 0 lock suite/a.lua
says "a:add: its inputs changed"
exits 0 suite
[ "$(grep ^b: suite/lprun.lock)" = "$(grep ^b: first.lock)" ] || fail "locking one file touched another"

sed -i '/^b:/s/[0-9a-f]\{32\}$/00000000000000000000000000000000/; s/$/\r/' suite/lprun.lock
exits 2 suite
says "its reference results differ"
rm suite/b.lua
exits 0 lock suite
! grep -q ^b: suite/lprun.lock || fail "a removed test is still locked"

echo "<<<<<<< HEAD" >>suite/lprun.lock
exits 2 suite
says "lprun.lock:4:"
echo "format 2" >suite/lprun.lock
exits 2 lock suite
says "from a newer lprun"

# Locking again changes nothing, however many tests there are.
echo 'for i = 1, 300 do lp.test("t" .. i) { run = function() lp.check(-lp.input("f32", {})) end } end' | cases many/a.lua
exits 0 lock many
cp many/lprun.lock first.lock
exits 0 lock many
cmp many/lprun.lock first.lock || fail "locking again changed the lock"
tail -n 1 first.lock >>many/lprun.lock
exits 2 many
says "each test has one line"

# Every test of our own corpus is locked.
exits 0 list "$SOURCE/corpus" --tier full
cut -d: -f1,2 out | sort -u >tests
sed -n '3,$s/ .*//p' "$SOURCE/corpus/lprun.lock" | sort | diff tests - || fail "corpus/lprun.lock is out of date"
