#!/usr/bin/env bash
# browser.sh UNRULY: a report and a certificate's page, as headless Chromium renders them.
source "$(dirname "$0")/lib.sh"
unruly=$1
cp "$SOURCE/runner/tests/unruly-cases.lua" a.lua

# render FILE: its DOM, once its scripts have ended. The browser can look up no host.
render() {
  HOME=$scratch chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage \
    --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' --window-size=500,800 \
    --virtual-time-budget=5000 --enable-logging=stderr --dump-dom "file://$scratch/$1" >dom 2>err
  ! grep -q ':CONSOLE' err || fail "the browser's console is not empty"
}

patterns=('a:neg*' '*n=1' '*n=1?,*' '*n=1[!01],op=add' '*n=1[[:digit:]]*[a-m]' '*f*1*1*d' 'a.*'
  dtype=f32 'op=sub,n=1' n=1 'a:binary:n=1,op=add' a:undetermined)

exits 1 a.lua --backend cpu --backend "$unruly" --html report.html --json report.json
{
  cat report.html
  echo "<script>const PATTERNS = $(jq -nc '$ARGS.positional' --args "${patterns[@]}");"
  sed 's|</script>|<\\/script>|' "$SOURCE/runner/tests/browser.js"
  echo "</script>"
} >used.html
render used.html
printf %b "$(sed -n 's|^<title>\(.*\)</title>$|\1|; T; s/%/\\x/g; p' dom)" >out

holds '.title == "Failed: lprun report" and (.first | endswith("Failed")) and (.sideways | not)'
labels=$(jq -c '[.backends[].label | sub(" +$"; "")]' report.json)
holds ".labels == $labels and .columns == $labels and .injected == 0"
holds '.operators == ["add", "neg", "sub", "cast", "mul"]'
holds '.departures == ["reciprocal_division", "div (gradients only)", "all"]'
holds '(.findings | add) == 31 and .firstPage == 50'
holds '.skips[0] | startswith("message é <b id=\"x\">&amp;") and contains("</script><script>")'
holds 'any(.accounts[]; contains("<!--]]>{{seed}}$&"))'

holds '.start == "add/f32" and .back == "neg/f32"'
holds '.cell | .focus == "a:neg:shape=vector" and .count == "4 of 94 results"'
holds '.cell | .map == "All lie in element 12." and .wrong == ["3–4: 1"]'
holds '.words == ["a:binary:n=13,op=sub"] and .markup == 15'

mv out seen.json
for pattern in "${patterns[@]}"; do
  { "$LPRUN" list a.lua --filter "$pattern" 2>/dev/null || true; } | LC_ALL=C sort >listed
  jq -r --arg pattern "$pattern" '.patterns[$pattern][]' seen.json | cmp -s - listed ||
    fail "the page and --filter differ on $pattern"
done
bash -c "$(jq -r .cell.repeat seen.json)" >out 2>err || true
ends_with "0 passed, 1 failed, 0 skipped"

# ---- The certificate ----

mkdir -p corpus/suites
mv a.lua corpus
echo 'return {}' >corpus/manifest.lua
printf 'format 1\nmay-declare {"reciprocal_division": true}\na:neg:shape=pair\n' >corpus/suites/one@1.txt
{ "$LPRUN" list corpus --suite one 2>&1 || true; } | grep '^digest' >pinned
cat pinned >>corpus/suites/one@1.txt
minisign -G -W -p lab.pub -s lab.key >/dev/null
exits 0 certify corpus --suite one --backend "$unruly" --seed 77 --key lab.key -o earned
render earned/certificate.html
# Chromium's own spelling of the text, were it text.
jq -r '.suite.digest, .key, .backend.digests[], "--seed 77", "reciprocal_division", ">declared<",
  "and no other", (.backend.name, .backend.device | gsub("&"; "&amp;") | gsub("<"; "&lt;") | gsub(">"; "&gt;"))' \
  earned/certificate.json >facts
while read -r fact; do
  grep -qF -- "$fact" dom || fail "the certificate's page does not show $fact"
done <facts
! grep -q '<script\|<b id="x"' earned/certificate.html || fail "the certificate's page has a stranger's markup"
exits 0 verify earned --corpus corpus --public-key lab.pub
sed -i 's/>declared</>strict</' earned/certificate.html
exits 1 verify earned --corpus corpus --public-key lab.pub
says certificate.html
