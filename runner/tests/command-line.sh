#!/usr/bin/env bash
# Selection, IDs, seeds, reports and wrong calls.
source "$(dirname "$0")/lib.sh"

cases suite/casts/narrow.lua <<'END'
lp.test "to" {
  matrix = { to = require("formats"), shape = { { 2, 3 }, {} }, scale = { 1.0, 0.5 } },
  defaults = { scale = 1 },
  where = function(p) return p.scale == 1 or #p.shape == 0 end,
  tier = function(p) return p.to == "e4m3fn" and "quick" or p.scale == 1 and "standard" or "full" end,
  run = function(p) lp.check(lp.input("f32", p.shape, lp.normal(0, 100 * p.scale)):cast(p.to)) end,
}
END
echo 'return { "e4m3fn", "e4m3fnuz" }' >suite/formats.lua
echo 'return { name = "acme" }' >suite/manifest.lua
id=acme/casts/narrow:to

exits 0 list suite --tier full
prints $id:shape=2x3,to=e4m3fn $id:shape=2x3,to=e4m3fnuz $id:shape=scalar,to=e4m3fn $id:shape=scalar,to=e4m3fnuz \
  $id:scale=0.5,shape=scalar,to=e4m3fn $id:scale=0.5,shape=scalar,to=e4m3fnuz
exits 0 list suite/casts/narrow.lua suite/ --tier quick --exclude '*scale*'
prints $id:shape=2x3,to=e4m3fn $id:shape=scalar,to=e4m3fn
exits 0 list suite --filter to=e4m3fnuz
prints $id:shape=2x3,to=e4m3fnuz $id:shape=scalar,to=e4m3fnuz
exits 0 list suite --filter to=e4m3fn,shape=2x3 --filter '*0.5*'
prints $id:shape=2x3,to=e4m3fn $id:scale=0.5,shape=scalar,to=e4m3fn
exits 0 list suite --tier quick --exclude scale=1
prints $id:scale=0.5,shape=scalar,to=e4m3fn
exits 2 suite --filter to=e4m3
says "no case is selected, out of 6"

printf '\xef\xbb\xbf# chosen\r\n\r\n%s \r\n' $id:scale=0.5,shape=scalar,to=e4m3fnuz >chosen.txt
exits 0 list suite --cases chosen.txt
prints $id:scale=0.5,shape=scalar,to=e4m3fnuz
echo $id:gone >>chosen.txt
exits 2 suite --cases chosen.txt
says "there is no case $id:gone"

# hash_of ARGUMENT...: the hash of one case.
hash_of() {
  exits 0 "$@" --backend cpu --json -
  jq -r ".cases[] | select(.id == \"$id:shape=2x3,to=e4m3fnuz\") | .hash" out | grep -E '^[0-9a-f]{32}$'
}
whole=$(hash_of suite)
holds '.format == 1 and .summary == {passed: 5, failed: 0, skipped: 0} and .cases[0].backend == "cpu"'
[ "$(hash_of suite --filter shape=2x3,to=e4m3fnuz --jobs 1)" = "$whole" ] || fail "a filter changed a case's bits"
[ "$(hash_of suite --seed 7)" != "$whole" ] || fail "the seed changed nothing"
cp -r suite "dossier à côté"
sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' "dossier à côté"/{*,casts/*}.lua
[ "$(hash_of "dossier à côté")" = "$whole" ] || fail "a file saved on Windows gave other bits"

exits 0 suite --backend cpu,threads=1 --backend cpu,threads=2,label=two --backend cpu,isa=plain --json -
holds '[.cases[].backend] | unique == ["cpu,isa=plain", "cpu,threads=1", "two"]'
exits 0 suite
ends_with "$(grep -q "not running cuda" err && echo 5 || echo 10) passed, 0 failed, 0 skipped"

exits 0 backends --json -
holds '.[] | select(.name == "cpu") | (.options.isa | index("plain")) != null and .options.threads == []'
exits 0 backends
says "isa="

# refuses MESSAGE ARGUMENT...
refuses() {
  exits 2 "${@:2}"
  says "$1"
}
mkdir empty loop
ln -s . loop/again
refuses "needs a Lua file"
refuses "No such file" missing
refuses "holds no Lua file" empty
refuses "leads back" loop
refuses "not a Lua file" chosen.txt
refuses "--seed takes an integer" suite --seed -1
refuses "--jobs takes an integer" suite --jobs 0
refuses "--tier takes" suite --tier slow
refuses "list takes no --seed" list suite --seed 1
refuses "did you mean cpu?" suite --backend cpuu
refuses "no option thread" suite --backend cpu,thread=1
refuses "isa cannot be mmx" suite --backend cpu,isa=mmx
refuses "two back ends are called" suite --backend cpu --backend cpu
refuses "No such file" suite --json missing/report.json
refuses "not of a report" --json suite/formats.lua suite
refuses "named twice" suite --cases chosen.txt --json ./chosen.txt
cp "$MISBEHAVING" mine.so
echo '{"format": 1, "departures": []}' >mine.json
refuses "belongs to a back end" suite --backend ./mine.so --junit mine.so
refuses "belongs to a back end" suite --backend cpu,profile=mine.json --json mine.json
[[ -s mine.so && -s mine.json ]] || fail "a back end's file was emptied"
refuses "probe writes one file" probe -o a.json --json b.json
echo '{"summary": "all passed"}' >report.json
refuses "no back end" suite --backend none --json report.json
[ ! -s report.json ] || fail "an old report outlived a broken run"
refuses "No space left" suite --json /dev/full

one_case huge.lua 'lp.check(-lp.input("f64", { 1 << 18, 1 << 18 }))'
refuses "this machine has memory for" huge.lua

# A terminal gets a progress bar.
script -qec "'$LPRUN' suite --backend cpu" /dev/null >out 2>err
says "] 1/5, 0 failed"
