# shellcheck shell=bash disable=SC2154
# Fills the current folder with what the targets read, and samples/ with valid inputs for each.
# lprun writes most of them, so they are never out of date. fuzz.sh sets `built` and `driver`.

# sample TARGET: adds standard input.
sample() {
  mkdir -p "samples/$1"
  cat >"samples/$1/$(find "samples/$1" -type f | wc -l)"
}

cp "$MISBEHAVING" mine.so
ln -s "$built/fuzz/babbler" babbler
plugins=$(dirname "$LPRUN")/../lib/lprun
ln -s "$plugins/lprun-worker" worker
wrong=./mine.so,does=wrong-bit,worker=./worker

cases corpus/a.lua <<'END'
lp.test "add" {
  matrix = { n = { 12, 13 } },
  run = function(p) lp.check(lp.input("f32", { p.n }) + lp.input("f32", { p.n })) end,
}
lp.test "layouts" { run = function()
  local out = lp.empty("e2m1", { 3 }, { strides = { 2 } })
  lp.check(lp.input("bf16", { 3, 40 }):sum { axes = 1 }:cast("e2m1", { out = out }))
end }
lp.test "refusal" { run = function()
  lp.rejects("shape", function() return lp.input("f32", { 2 }) * lp.input("f32", { 3 }) end)
end }
END
exits 0 lock corpus
sample lock <corpus/lprun.lock

# ---- What users write ----

departures='{"operators": ["product", "add"], "formats": ["f32", "bf16"], "accumulator": "f16", "gradients": false},
{"accumulator_bits": 14, "accumulator_rounding": "any", "allowance_ulps": 8, "flush_subnormals": true}'
profile="{\"format\": 1, \"departures\": [$departures]}"
sample profile <<<"$profile"
printf 'format 1\nbackend: c*\nkind: crash\nreason: ours\n  a:add:n=1[23] # why\n  n=13,dtype=half\n' | sample known-failures
printf '# chosen\na:add:n=13\n' | sample case-list
mkdir corpus/suites
printf 'format 1\nmay-declare {"accumulator_rounding": "any"}\na:add:n={12,13}\na:{layouts,refusal}\n' >corpus/suites/all@1.txt
exits 0 list corpus --suite all
grep '^digest' err >>corpus/suites/all@1.txt
sample suite <corpus/suites/all@1.txt
touch mine.py
printf %s mine.so,does=crash,label=é,profile=strict,worker=./worker | sample backend-spec
printf %s mine.py,import=a.b | sample backend-spec

while read -r line; do
  sample lua-calls <<<"$line"
done <<'END'
local x = lp.input("e2m1", { 4, 6 }, lp.every { 1, 9 }, { strides = { -6, 1 }, offset = 20 }) lp.check(x:with({ 1, { 2, 4 } }, 3):view({ 2, 2 }, { strides = { 2, 1 }, offset = 2 }):bitcast "u8":cast "f16")
local x, y = lp.input("bf16", { 2, 3, 4 }, lp.normal(0, 1)), lp.input("bf16", { 4, 5 }, lp.integers(1, 9, 2)) lp.check(lp.grad(x:matmul(y):sum { axes = { 0, 2 } }, { x, y }, 2))
local x = lp.input("f32", { 2, 64 }, lp.uniform(1, 2)) local q = x:quantize("e4m3fn", { block = 32, axis = 1 }) lp.check(q, x:softmax { axis = 1 }, x:add(lp.input("f32", { 2 }), { align = 0 }):clip { min = 1, max = 2 })
local f = lp.format { name = "m", exponent_bits = 3, fraction_bits = 2, bias = 4, bits = 8 } lp.check(lp.input("f32", { 9 }, lp.midpoints(f)):cast(f), lp.input("f16", { 7 }, lp.sticky(f)):layer_norm { eps = 1 })
lp.expect(-lp.tensor("i8", { { 1, 2 }, { 3, 4 } }), lp.bits("i8", { { 1, 2 }, { 3, 4 } })) lp.rejects("attribute", function() return lp.input("f32", { 2, 3 }):argmax { axes = 2 } end)
END

# ---- Exports and runs ----

exits 0 export corpus -o job
"$built/far-side" job storages "$plugins/cpu.so"
sample export-outputs <job/outputs/0001.safetensors
"$built/far-side" job elements "$plugins/cpu.so"
sample export-outputs <job/outputs/0001.safetensors
sample export-index <job/export.json
sample export-backend <<<"{\"name\": \"far\", \"version\": \"1\", \"device\": \"a bench\", \"profile\": $profile}"
sample safetensors <job/inputs/0001.safetensors
tensors packed '{"x": {"dtype": "F6_E2M3", "shape": [2, 2], "data_offsets": [0, 3]}}' 010203
sample safetensors <packed
exits 0 import job --record base.json
sample baseline <base.json

for shard in 1 2; do
  "$LPRUN" corpus --backend "$wrong" --shard $shard/2 --json $shard.json >out 2>err || [ $? = 1 ] || fail "no shard"
done
if grep -q '"examples"' 2.json; then # the one with the failure is the richer sample
  mv 1.json 3.json && mv 2.json 1.json && mv 3.json 2.json
fi
jq -c '{format, shard}' 1.json | sample shard

# A report that cannot be written leaves its progress, which is then made the driver's own.
exits 2 corpus --backend "$wrong" --json report.json --junit /dev/full
jq -c --arg build "$(stat -c '%s %.9Y' "$driver")" \
  '(objects | .run["the build of lprun or of a back end"][0]) = $build' report.json.progress | sample progress

# ---- Certificates ----

minisign -G -W -p lab.pub -s lab.key >/dev/null
sample secret-key <lab.key
sample public-key <lab.pub
echo "the message" >message
minisign -S -s lab.key -m message >/dev/null
sample signature <message.minisig
exits 0 certify corpus --suite all --backend cpu --key lab.key -o certificate
sample certificate <certificate/certificate.json
sample evidence <certificate/evidence.jsonl

# ---- Workers: see babbler.c and patches.h ----

printf 'n\tbabbler\nv\t1\no\tkey\nh\thelp\n=\tvalue\nd\ta bench\nl\tmine.so\np\t%s\n\n' "${profile//$'\n'/}" |
  sample worker-description
for patches in 'd 0 1 7\nd 1 30 7' 's 0 5 1\ns 0 12 1852797551' 's 1 5 2\ns 0 5 3\ns 0 6 1' 'h 0 3 1\ns 0 7 1' 's 0 8 1\ns 0 11 1'; do
  printf 'n\tbabbler\n\n%b\n' "$patches" | sample worker-reply
done
for patches in 'h 0 0 2\nh 0 1 4\nh 0 10 0' 's 2 0 1\ns 2 1 2\ns 2 2 1\ns 2 3 0' 'b 1 1 0\nb 0 3 0\nb 2 2 5000\nb 0 6 2'; do
  printf '%b\n' "$patches" | sample worker-request
done
