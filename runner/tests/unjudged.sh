#!/usr/bin/env bash
# No command ends with status 0 unless it judged what was asked.
source "$(dirname "$0")/lib.sh"
sums corpus/sums.lua
idle="$MISBEHAVING,does=skip-all"

mkdir empty
exits 2 corpus empty --backend cpu
says "empty holds no Lua file"
exits 2 corpus missing --backend cpu
exits 2 corpus --backend cpu --filter n=12 --filter n=21
says "--filter n=21 selects no case"
exits 2 corpus --backend cpu --exclude '*'
printf 'sums:add:n=12\nsums:add:n=21\n' >ids
exits 2 corpus --backend cpu --cases ids
: >ids
exits 2 corpus --backend cpu --cases ids
exits 2 corpus --backend cpu --shard 4/4 --json shard.json

sed 's/matrix =/tier = "full", &/' corpus/sums.lua >later.lua
exits 0 corpus later.lua --backend cpu
says "later.lua has no case in this tier"

one_case unchecked.lua 'local _ = -lp.input("f32", { 1 })'
exits 2 corpus unchecked.lua --backend cpu
says "checks nothing"
one_case leaves.lua 'os.exit(0)'
exits 2 corpus leaves.lua --backend cpu

exits 2 corpus --backend cpu --backend "$idle" --record baseline.json --junit report.xml
says "nothing was judged on misbehaving"
[ ! -e baseline.json ] || fail "it recorded a back end that ran nothing"
grep -q "Nothing was judged" report.xml || fail "the JUnit report does not say so"
exits 2 bench corpus --backend cpu --backend "$idle"
exits 2 probe --backend "$idle"
exits 2 explain sums:add:n=12 corpus --backend "$idle"
exits 2 eval 'lp.tensor("f32", { 1 }) + 1' --backend "$idle"
exits 2 lock corpus --filter n=12
says "nothing was pinned"

exits 0 export corpus -o unanswered
exits 1 import unanswered corpus

# A verdict that could not be delivered is none.
status=0
"$LPRUN" corpus --backend cpu >/dev/full 2>err || status=$?
[ $status = 2 ] || fail "a full standard output gave status $status"
exits 2 corpus --backend cpu --json /dev/full
status=0
"$LPRUN" corpus --backend cpu --json report.json >&- 2>err || status=$?
[ $status = 2 ] || fail "a closed standard output gave status $status"

# Closed streams lend their numbers to nothing that a back end prints to.
"$LPRUN" corpus --backend "$MISBEHAVING,does=print" --json report.json <&- >out 2>&-
holds '.summary == {passed: 3, failed: 0, skipped: 0}' report.json
