#!/usr/bin/env bash
# manual.sh BUILD-FOLDER [NEED]: runs the manual's examples, and follows its links.
#
# A fence names a language, and then perhaps a need. This runs the examples that have the given need,
# or none. docs/architecture.md says where the others run.
source "$(dirname "$0")/lib.sh"
need=${2:-}

# Commands get a small corpus and a small `core`, but transcripts the real ones.
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache}
export HOME=$PWD PATH=$PWD/small/bin:$PATH
cmake --install "$1" --prefix ~/lprun >out
cp -a --link ~/lprun small
small=$PWD/small/share/lprun/corpus
rm -r "${small:?}"/*/ "$small/lprun.lock"
mkdir "$small/suites"
cases "$small/cast/values.lua" <<'END'
lp.test "ties" { tier = "quick", matrix = { from = { "f64", "f32" } }, run = function(p)
  lp.check(lp.input(p.from, { 999 }, lp.midpoints "bf16"):cast "bf16")
end }
END
cases "$small/linalg/witnesses.lua" <<'END'
lp.test "sums" { tier = "quick", matrix = { dtype = { "f32", "f16", "e4m3fn" } }, run = function(p)
  local x, y = lp.witness.cancelling_product(p.dtype, { 16, 256 }, { 256, 16 })
  lp.check(lp.matmul(x, y, { dtype = "f32" }))
end }
lp.test "add" { run = function() lp.check(lp.input("f32", { 9 }) + 1, lp.input("f16", { 9 }):sum()) end }
lp.test "mul" { tier = "quick", run = function() lp.check(lp.input("f32", { 9 }) * 3) end }
END
printf 'format 1\ncast/values:ties:from={f64,f32}\n' >"$small/suites/core@1.txt"
lprun list --suite core 2>&1 | grep '^digest' >digest || true
cat digest >>"$small/suites/core@1.txt"

# What the examples take the reader to have.
furnish() {
  ln -s ~/lprun build
  cp ~/lprun/lib/lprun/cpu.so mine.so
  command minisign -G -W -p ../lab.pub -s ../lab.key -f >/dev/null
  cp ../lab.{pub,key} .
  one_case my-cases/mine.lua 'lp.check(-lp.input("f32", { 2 }))'
  printf '%s\n' 'import lprun' 'backend = lprun.Backend("mine")' \
    'backend.operator("mul")(lambda x, y: x * y)' >my_kernels.py
}

# A clone, whose bootstrap builds everything but then does a small part of each long job.
check_out() {
  publish
  succeeds git clone "$url" clone
  mv clone/bootstrap{,-whole}
  cat >clone/bootstrap <<'END'
#!/bin/sh
case $1 in
run) set -- "$@" --tier quick ;;
test) set -- "$@" --tests-regex '^command-line$' ;;
bench) set -- "$@" start ;;
esac
exec ./bootstrap-whole "$@"
END
  chmod +x clone/bootstrap
  succeeds python3 -m venv venv
  export PATH=~/venv/bin:$PATH CCACHE_BASEDIR=~/clone
}
[ "$need" != checkout ] || check_out

minisign() { command minisign -W -f "$@"; } # nobody is here to type a password
python3() { "$LPRUN_PYTHON" -W ignore "$@"; }

# A command succeeds, unless its comment says that it fails. A library may have faults.
run_command() {
  local status=0 expected=0
  eval "$1" </dev/null >out 2>&1 || status=$?
  [[ $1 != *"# fails"* ]] || expected=1
  [[ $1 != *lprun-check-gpu* ]] || nvidia-smi -L >/dev/null 2>&1 || expected=1
  [[ $status = "$expected" || ($need = python && $status = 1 && $1 = lprun*) ]] ||
    fail "$page: status $status from: $1"
}

run_commands() {
  ln -sfn "$small" ~/"$page"/corpus
  while read -r line; do
    run_command "$line"
  done < <(sed -e :a -e '/\\$/N; s/\\\n//; ta' -e "s|git+URL|git+${url:-}|; s/x86_64/$(uname -m)/" "$1")
}

# Each line that is shown must be printed, in that order.
run_transcript() {
  ln -sfn "$SOURCE/corpus" ~/"$page"/corpus
  while IFS= read -r line; do
    if [[ $line = '$ '* ]]; then
      PATH=~/lprun/bin:$PATH run_command "${line:2}"
      cp out rest
    else
      place=$(grep -nxF -m 1 -- "$line" rest) || fail "$page shows a line that is not printed: $line"
      sed -i "1,${place%%:*}d" rest
    fi
  done <"$1"
}

# Text is a synopsis or a diagram, unless it is one of lprun's files.
load_text() {
  if grep -q '^backend: ' "$1"; then
    exits 0 "$small" --backend cpu --known-failures "$1"
  elif grep -q '^digest ' "$1"; then
    grep -v '^digest ' "$1" >~/lprun/share/lprun/corpus/suites/example@1.txt
    exits 0 list ~/lprun/share/lprun/corpus --suite example
  fi
}

run_example() {
  case $1 in
  *.sh) run_commands "$1" ;;
  *.console) run_transcript "$1" ;;
  *.lua) rm -f corpus && exits 0 "$1" --backend cpu ;;
  *.json) exits 0 "$small" --backend cpu --profile "$1" ;;
  *.yaml) run_commands <(sed -n 's/^ *script: //p' "$1") ;;
  *.text) load_text "$1" ;;
  *) fail "$page has an example that nothing runs: $(head -n 1 "$1")" ;;
  esac
}

count=0
for path in "$SOURCE/README.md" "$SOURCE"/docs/*.md; do
  page=$(basename "$path")
  mkdir ~/"$page" && cd ~/"$page"
  # The first Python example of a page is the script that its commands name.
  awk -v need="$need" '
    /^```/ && !is_inside { is_inside = 1; language = substr($1, 4)
      file = language ~ /^(python|pycon|cpp)$/ ? (language == "python" && !has_script++ ? "answer.py" : "") : \
        $2 == need ? sprintf("example-%02d.%s", ++count, language) : ""
      if ($2 !~ /^(|python|slurm|checkout)$/) exit 1
      next }
    /^```/ { is_inside = 0; file = "" } file { print >file }' "$path" || fail "$page names an unknown need"
  compgen -G 'example-*' >/dev/null || continue
  if [ "$need" = checkout ]; then cd ~/clone; else furnish; fi
  for example in ~/"$page"/example-*; do
    run_example "$example"
    count=$((count + 1))
  done
done
[ $count -gt 0 ] || fail "no example ran"

anchors() { sed -n 's/^##* //p' "$1" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'; }
for path in "$SOURCE"/*.md "$SOURCE"/docs/*.md; do
  while IFS='#' read -r file anchor; do
    target=$(dirname "$path")/${file:-$(basename "$path")}
    [[ -e $target && (-z $anchor || $'\n'$(anchors "$target")$'\n' = *$'\n'$anchor$'\n'*) ]] ||
      fail "$path links to $file#$anchor, which is not there"
  done < <(awk '/^```/ { is_code = !is_code } !is_code' "$path" | grep -oP '\]\(\K(?!https?:)[^) ]+(?=\))')
done
