#!/usr/bin/env bash
# The locale, the time zone, the folder and the number of jobs change no byte of a report.
source "$(dirname "$0")/lib.sh"

# Turkish has a decimal comma, another order of letters, and an i whose capital is not I.
mkdir locales
localedef --inputfile tr_TR --charmap ISO-8859-9 locales/tr_TR
turkish=(LOCPATH="$PWD/locales" LC_ALL=tr_TR TZ=Asia/Kathmandu)
[ "$(env "${turkish[@]}" printf %.1f 1)" = 1,0 ] || fail "the locale does not work"

run=(--tier quick --backend cpu --json -)
"$LPRUN" "$SOURCE/corpus" "${run[@]}" --jobs 1 >first.json 2>err
holds '.summary.passed > 1000' first.json
(cd "$SOURCE" && env "${turkish[@]}" "$LPRUN" corpus "${run[@]}" --jobs 5) >second.json 2>err
cmp first.json second.json || fail "the reports differ"

# Cases this large are shared among threads.
cases large.lua <<'END'
lp.test "large" {
  run = function()
    local x = lp.input("bf16", { 1031, 1031 }, lp.normal(0, 1.5))
    lp.check(x:sum(), x:sum { axes = { 0 } }, x:softmax(), x:matmul(lp.input("bf16", { 1031, 67 })))
  end,
}
END
for jobs in 1 2 7; do
  exits 0 large.lua --backend cpu --jobs $jobs --json -
  jq -r '.cases[0].hash' out
done | uniq >hashes
[ "$(wc -l <hashes)" = 1 ] || fail "the number of jobs changed a hash"

# A back end may take up the locale, as interpreters do. Failures print numbers.
sums sums.lua
run=(sums.lua --backend "$MISBEHAVING,does=set-locale,label=a" --backend "$MISBEHAVING,does=wrong-bit,label=b")
exits 1 "${run[@]}"
ends_with "5 passed, 1 failed, 0 skipped"
env "${turkish[@]}" "$LPRUN" "${run[@]}" >turkish 2>err || true
cmp out turkish || fail "the locale changed a failure's text"
