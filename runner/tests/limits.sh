#!/usr/bin/env bash
# Input past a limit is refused quickly, with its cause and its place, in little memory.
source "$(dirname "$0")/lib.sh"
waits=${1:-}

# A sanitizer's shadow memory fits under no cap on addresses.
export OMP_NUM_THREADS=1 ASAN_OPTIONS=${ASAN_OPTIONS:-}:hard_rss_limit_mb=2048:quarantine_size_mb=16
caps="-t 15 -v $((2 << 20))"
! grep -q __asan_init "$LPRUN" || caps="-t 15"
printf '#!/usr/bin/env bash\nulimit %s\nexec %q "$@"\n' "$caps" "$LPRUN" >capped
# Waiting on a pipe takes no processor time.
printf '#!/usr/bin/env bash\nexec timeout 120 %q "$@"\n' "$PWD/capped" >timed
chmod +x capped timed
LPRUN=$PWD/timed

# refuses MESSAGE ARGUMENT...
refuses() {
  exits 2 "${@:2}"
  says "$1"
}
sums sums.lua

# ---- Endless Lua ----

# endless CODE: waits out the 5 s, or else has the timer's signal come early.
endless() {
  local status=0
  cases a.lua <<<"local function spin() print 'begun' while true do end end $1"
  if [ -n "$waits" ]; then
    exits 2 list a.lua
  else
    rm -f err
    ./capped list a.lua >out 2>err &
    until grep -qs lprun: err || grep -qs begun err; do sleep 0.02; done
    sleep 0.1
    kill -PROF $!
    wait $! || status=$?
    [ $status = 2 ] || fail "it gave status $status"
  fi
  says "a.lua:2: it ran past the time limit of 5 s"
}
endless 'while true do pcall(spin) end'
endless 'while true do coroutine.resume(coroutine.create(spin)) end'
endless 'xpcall(error, spin)'
endless 'print "begun" string.rep("", 1 << 62)'
endless 'print "begun" load(function() return " " end)'
endless 'print "begun" while true do pcall(require, "missing") end'
endless 'lp.test "t" { run = spin, where = spin }'
endless 'lp.test "t" { run = function() lp.may_refuse(spin) end }'
says "(in case a:t)"
endless 'lp.test "t" { run = function() lp.every(setmetatable({}, { __index = spin })) end }'
waits=yes endless 'string.find(("a"):rep(1000), ".-.-.-.-.-b")'

# ---- Hungry and deep Lua ----

# in_file CODE MESSAGE
in_file() {
  cases a.lua <<<"local function run() lp.check(-lp.input('f32', {})) end $1"
  refuses "a.lua:2: $2" list a.lua
}
hungry="it needs more than the memory limit of 512 MiB"
in_file 'local text = ("x"):rep(1 << 30)' "$hungry"
in_file 'coroutine.wrap(function() return ("x"):rep(1 << 30) end)()' "$hungry"
in_file 'local all, text = {}, ("x"):rep(1 << 24) while pcall(function() all[#all + 1] = text .. #all end) do end text = text .. text' "$hungry"
in_file 'print(("x"):rep(1 << 25))' "what the file prints passes the limit of 16 MiB"
in_file 'local row = {} for i = 1, 1e5 do row[i] = row[1] or {} end for i = 1, 1e5 do row[1][i] = 0 end lp.test "t" { run = function() lp.tensor("f32", row) end }' \
  "the cases' descriptions pass the memory limit of 2 GiB"
in_file 'setmetatable({}, { __gc = function() while true do end end })' "a case cannot have finalizers"

thousand='local n = {} for i = 1, 1000 do n[i] = i end'
in_file "$thousand lp.test 't' { run = run, matrix = { a = n, b = n, c = n } }" \
  "the matrix has 1000000000 combinations, past the limit of 1000000"
in_file "$thousand for i in ipairs(n) do lp.test('t' .. i) { run = run, matrix = { a = n, b = n } } end" \
  "the file's matrices pass the limit of 10000000 combinations"

nests="brackets, callbacks, coroutines or requires nest past the limit of 200"
in_file 'local function f() return 1 + f() end f()' "stack overflow"
in_file 'local function f() return coroutine.wrap(f)() end f()' "$nests"
in_file 'local function f() string.gsub("a", ".", f) end f()' "$nests"
in_file 'require "a"' "$nests"
in_file 'local last for _ = 1, 30000 do local earlier = last last = coroutine.create(function() local _ <close> = setmetatable({}, { __close = function() assert(coroutine.close(earlier)) end }) coroutine.yield() end) coroutine.resume(last) end assert(coroutine.close(last))' \
  "calls of coroutine.close cannot nest"
in_file 'lp.test "t" { run = function() local t = {} t[1] = t lp.check(t) end }' "lp.check's lists nest more than 16 deep"
head -c 100000 /dev/zero | tr '\0' '[' >deep.json
{ printf 'return ' && tr '[' '{' <deep.json; } >a.lua
refuses "a.lua: $nests" list a.lua

# ---- Sizes ----

for tensor in 'lp.input("f32", { 1 << 32, 1 << 32 })' 'lp.input("f32", { 0, 1 << 62, 1 << 62 })' \
  'lp.input("f32", { 3 }, { strides = { math.mininteger } })' 'lp.input("f32", { 3 }, { offset = math.maxinteger })' \
  'lp.input("f32", { 1 << 32, 1 }) + lp.input("f32", { 1 << 32 })' \
  'lp.input("f32", { 1 << 32, 1 }):matmul(lp.input("f32", { 1, 1 << 32 }))'; do
  one_case a.lua "lp.check(-($tensor))"
  refuses "a.lua:3: shape " a.lua
  says "passes the limit of 2^36 elements"
done
one_case a.lua 'lp.check(-lp.input("f64", { 1 << 36 }))'
refuses "a.lua: a:t is too large for this machine's memory" a.lua --backend "$MISBEHAVING"
refuses "needs more memory than this machine has" eval 'lp.input("f64", { 1 << 36 }):neg()'
if [[ $caps = *-v* ]]; then # one that only the cap makes too large costs no other case its verdict
  one_case a.lua 'lp.check(-lp.input("f64", { 1 << 28 }))'
  exits 0 a.lua sums.lua --backend "$MISBEHAVING"
  says "it needs 4096 MiB, and this machine has memory for 1536"
  ends_with "3 passed, 0 failed, 1 skipped"
fi

# ---- JSON ----

refuses "deep.json: line 1: maximum parsing depth" sums.lua --backend "$MISBEHAVING" --profile deep.json
refuses "deep.json:1: maximum parsing depth" sums.lua --baseline deep.json
refuses "deep.json:1: maximum parsing depth" merge deep.json
tensors deep.safetensors "$(cat deep.json)"
one_case a.lua 'lp.check(-lp.load("deep.safetensors", "x"))'
refuses 'a.lua:3: cannot load "deep.safetensors": its header is no JSON object: maximum parsing depth' list a.lua

# ---- What strangers send; load.sh, exchange.sh and certificates.sh have more ----

one_case a.lua 'lp.check(-lp.load("lie.safetensors", "x"))'
bytes ffffffffffffff7f >lie.safetensors
refuses 'a.lua:3: cannot load "lie.safetensors": it is no safetensors file: it claims a header of' list a.lua
tensors lie.safetensors '{"x": {"dtype": "F32", "shape": [1073741824], "data_offsets": [0, 4294967296]}}'
refuses 'a.lua:3: cannot load "lie.safetensors": it is truncated, by 4294967296 bytes' list a.lua
exits 0 export sums.lua -o job --jobs 1
sed -i 's|outputs/0001|../lie|' job/export.json
refuses "../lie.safetensors leads out of job" import job
MISBEHAVING_NEWER_ABI=1 refuses "misbehaving.so: it was built for ABI version 2" sums.lua --backend "$MISBEHAVING"

# ---- Folders and links ----

mkdir -p "deep$(printf '/d%.0s' {0..100})"
refuses "d/d: folders nest past the limit of 100" list deep
# These links make 2^30 paths.
for level in {0..29}; do
  mkdir -p "maze/$level"
  ln -s "../$((level + 1))" "maze/$level/left"
  ln -s "../$((level + 1))" "maze/$level/right"
done
sums maze/30/a.lua
exits 0 list maze/0 --filter n=12
prints a:add:n=12

# ---- What is no file ----

make_loop() { ln -s "$(basename "$1")" "$1"; }
make_device() { ln -s /dev/zero "$1"; }
make_pipe() { mkfifo "$1"; }
make_giant() { truncate -s 2G "$1"; }
declare -A causes=([loop]="Too many levels of symbolic links" [device]="it is a device" [pipe]="it is a pipe"
  [giant]="it is larger than the limit of 1 GiB")

# instead KIND FILE ARGUMENT...
instead() {
  rm -rf root
  sums root/a.lua
  echo 'require "helper"' >root/b.lua
  touch root/helper.lua
  mkdir root/suites
  rm -f "root/$2"
  "make_$1" "root/$2"
  refuses "${causes[$1]}" "${@:3}"
  says "root/$2"
}
for kind in "${!causes[@]}"; do
  for file in a.lua manifest.lua lprun.lock; do
    instead "$kind" $file root --backend "$MISBEHAVING,does=hang"
  done
  instead "$kind" suites/all@1.txt list root --suite all
  instead "$kind" mine.py root --backend root/mine.py
  [ "$kind" = device ] || instead "$kind" helper.lua list root/b.lua # a link to one leaves the root
  if [ "$kind" != giant ]; then
    instead "$kind" mine.so root --backend root/mine.so
    instead "$kind" report.json.progress root --backend "$MISBEHAVING" --json root/report.json
  fi
  instead "$kind" named list root --cases root/named
  [ "$kind" != pipe ] || [ -n "$waits" ] || continue # each waits a second for a writer
  for option in --profile --baseline --known-failures; do
    instead "$kind" named root --backend "$MISBEHAVING" $option root/named
  done
  instead "$kind" named merge root/named
  instead "$kind" named verify root --public-key root/named
done

# A pipe that the user names is welcome, unless it never ends.
exits 0 list sums.lua --cases <(sleep 0.2 && echo sums:add:n=13)
prints sums:add:n=13
[ -z "$waits" ] || refuses "limit of 1 GiB" list sums.lua --cases <(yes)

# ---- Keys and suites that ask for too much ----

mkdir suites
bytes 456453634232 "$(printf '%064d' 0)" ffffffffffffff00 0000000000000001 "$(printf '%0208d' 0)" | base64 -w 0 >slow.key
refuses "slow.key is damaged: trying its password would pass the limit" \
  certify sums.lua --suite all --backend "$MISBEHAVING" --key slow.key -o none <<<"a password"
printf 'format 1\nsums:%03900d%s\n' 0 "$(printf '{0,1,2,3,4,5,6,7,8,9}%.0s' 1 2 3 4 5 6)" >suites/all@1.txt
refuses "all@1.txt:2: the suite passes the limit" list sums.lua --suite all
