#!/usr/bin/env bash
# Merged shards are one run, hash for hash, and merge refuses what is not one run.
source "$(dirname "$0")/lib.sh"

cases corpus/a.lua <<'END'
lp.test "sums" {
  matrix = { dtype = { "f32", "bf16", "i8" }, k = { 1, 2, 3, 40, 300, 2000 } },
  run = function(p)
    local x = lp.input(p.dtype, { 8, p.k })
    lp.check(lp.matmul(x, lp.input(p.dtype, { p.k, 8 })))
    if p.k > 1 or p.dtype ~= "bf16" then -- emulated skips all but this one, and so all of some shards
      lp.check(x:cast("f32"):cast("bf16"))
    end
  end,
}
END
echo 'return {}' >corpus/manifest.lua
exits 0 lock corpus
backends=(--backend cpu --backend "faulty,fault=f32-to-bf16-truncates" --backend "emulated,rest=skip")

# ---- The split ----

exits 0 list corpus
sort out >all
for i in 1 2 3; do
  exits 0 list corpus --shard $i/3
  cp out ids$i
  (cd corpus && "$LPRUN" list ./a.lua --shard $i/3) | cmp -s - ids$i || fail "the path changes the split"
done
sort ids? | cmp -s - all || fail "the shards are not a partition"
[ "$(grep -l k=2000 ids? | wc -l)" = 3 ] || fail "the dearest cases are not spread"
for wrong in 0/2 3/2 1 1/2/3 a/b 1/5000; do
  exits 2 corpus --shard $wrong
  says "--shard takes I/N"
done
exits 2 corpus --shard 1/19
says "18 cases cannot make 19 shards"

# ---- The merge ----

exits 1 corpus "${backends[@]}" --json one.json --record one.baseline --junit one.xml --html one.html
tail -n 1 out >last
for i in 1 2 3; do
  exits 1 corpus "${backends[@]}" --shard $i/3 --jobs $i --json $i.json
done
mkdir elsewhere
(cd elsewhere && exits 1 merge ../3.json ../1.json ../2.json --json ../merged.json --record ../merged.baseline \
  --junit ../merged.xml --html ../merged.html &&
  ends_with "$(cat ../last)" && says "cause: truncates")
cmp one.json merged.json || fail "the merged report is not that of one run"
cmp one.baseline merged.baseline || fail "the merged baseline is not that of one run"
# A merge knows the cases by their whole path, and not by a tier.
for kind in xml html; do
  sed "s|$(pwd -P)/corpus|corpus|g" merged.$kind | tr -d '\n' >merged.text
  tr -d '\n' <one.$kind | sed 's/, *from the standard tier//' | cmp - merged.text ||
    fail "the merged $kind is not that of one run"
done
exits 1 merge 1.json 2.json 3.json --write-known-failures known.txt
exits 0 merge 1.json 2.json 3.json --known-failures known.txt --baseline one.baseline

# refused MESSAGE REPORT...
refused() {
  exits 2 merge "${@:2}"
  says "$1"
}
refused "shard 2 of 3 is missing" 1.json 3.json
refused "1.json is a shard, and would be written over" --json 1.json 2.json 3.json
cp 2.json again.json
refused "2.json and again.json are both shard 2" 1.json 2.json again.json 3.json
refused "not the report of a run with --shard" 1.json one.json
: >unfinished.json
refused "its run did not end" 1.json unfinished.json
jq '.shard.format = 2' 3.json >newer.json
refused "newer lprun" 1.json 2.json newer.json
jq '.shard.backends[1].records |= .[1:]' 3.json >short.json
refused "no shard has run" 1.json 2.json short.json
jq '.shard.backends[0].records |= .[1:]' 3.json >short.json
refused "do not add up" 1.json 2.json short.json
jq --slurpfile other 2.json '.shard.backends[0].records += $other[0].shard.backends[0].records[:1]' 3.json >long.json
refused "the shards overlap" 1.json 2.json long.json
jq '.shard.backends[0].records[0].status = "failed"' 3.json >damaged.json
refused "damaged.json is damaged" 1.json 2.json damaged.json
# Text that a terminal would obey, or a proof that lacks a field.
for damage in '(.. | .at? | strings) = "\u001b[2J"' 'del(.. | .allowed? | strings)' '(.. | .device? | strings) = "\u001b[2J"'; do
  for i in 1 2 3; do jq ".shard |= ($damage)" $i.json >damaged$i.json; done
  refused "is damaged" damaged[123].json
done

# mixed WHAT RUN-ARGUMENT...
mixed() {
  "$LPRUN" "${@:2}" --json other.json >out 2>err || [ $? = 1 ] || fail "the shard did not run"
  refused "they differ in $1" 1.json 2.json other.json
}
mixed "their seed" corpus "${backends[@]}" --shard 3/3 --seed 1
mixed "their cases" corpus "${backends[@]}" --shard 3/3 --exclude k=1
mixed "their number of shards" corpus "${backends[@]}" --shard 3/4
mixed "their profiles" corpus "${backends[@]}" --shard 3/3 --profile strict
mixed "their back ends" corpus "${backends[@]/f32-to-bf16/f32-to-f16}" --shard 3/3
cp -r corpus changed
sed -i 's/{ 8, p.k })/{ 8, p.k }, lp.uniform(0, 1))/' changed/a.lua
mixed "their cases" changed "${backends[@]}" --shard 3/3
refused "do not add up" 1.json 2.json 3.json --corpus changed

mv corpus moved
refused "--corpus says where they are now" 1.json 2.json 3.json
exits 1 merge 1.json 2.json 3.json --corpus moved
mv moved corpus
# No shard runs the test whole, so the lock waits for the merge.
cp corpus/lprun.lock lock
cp changed/a.lua corpus/a.lua
for i in 1 2; do
  exits 0 corpus --backend cpu --shard $i/2 --json drifted$i.json
done
exits 2 merge drifted1.json drifted2.json
says "lprun.lock"
exits 0 lock corpus

# ---- Certificates ----

minisign -G -W -p lab.pub -s lab.key >/dev/null
mkdir corpus/suites
{ echo "format 1" && cat all; } >corpus/suites/small@1.txt
certify=(certify corpus --suite small --seed 5)
exits 0 "${certify[@]}" --backend cpu --key lab.key -o whole
for i in 1 2; do
  exits 0 "${certify[@]}" --backend cpu --shard $i/2 -o part$i
  exits 1 "${certify[@]}" --backend faulty,fault=f32-to-bf16-truncates --shard $i/2 -o faulty$i
done
exits 0 merge part2 part1 --key lab.key -o joined
cmp whole/evidence.jsonl joined/evidence.jsonl || fail "the merged evidence is not that of one run"
exits 0 verify joined --corpus corpus --public-key lab.pub
[ "$(jq -S 'del(.issued, .files)' whole/certificate.json)" = "$(jq -S 'del(.issued, .files)' joined/certificate.json)" ] ||
  fail "the merged certificate is not that of one run"
exits 1 merge faulty1 faulty2 --key lab.key -o denied
says "no certificate"
refused "shard 2 of 2 is missing" part1 --key lab.key -o denied
refused "has no evidence" drifted1.json drifted2.json --key lab.key -o denied
cp "$(dirname "$LPRUN")/../lib/lprun/cpu.so" rebuilt.so
echo >>rebuilt.so
exits 0 "${certify[@]}" --backend rebuilt.so --shard 2/2 -o rebuilt
refused "they differ in their devices or libraries" part1 rebuilt --key lab.key -o denied
[ ! -e denied ] || fail "it left a folder behind"

# A link's own name makes the IDs, also when merge builds the cases again.
sums store/sums.lua
ln -s store/sums.lua linked.lua
for i in 1 2; do exits 0 linked.lua --backend cpu --shard $i/2 --json linked$i.json; done
exits 0 merge linked1.json linked2.json
ends_with "3 passed, 0 failed, 0 skipped"
