#!/usr/bin/env bash
# Every file that users keep gives the same results when saved on Windows, under an awkward path.
source "$(dirname "$0")/lib.sh"

mkdir clean
cd clean
minisign -G -W -p lab.pub -s lab.key >/dev/null
cases corpus/a.lua <<'END'
local lengths = require "helpers.lengths"
lp.test "add" {
  matrix = { n = lengths },
  run = function(p) lp.check(lp.input("f32", { p.n }) + lp.input("f32", { p.n })) end,
}
END
mkdir corpus/helpers corpus/suites
echo 'return { name = "acme" }' >corpus/manifest.lua
# Its lengths count the bytes of a long string, and of an escaped line break.
printf '#!/usr/bin/env lua\nreturn { #[[\n12345\t123456]], #"123456\\\n123456", #[[1234567\t123456]] }\n' |
  tr '\t' '\n' >corpus/helpers/lengths.lua
printf 'format 1\nmay-declare {"flush_subnormals": true}\nacme/a:add:n={12,13,14}\n' >corpus/suites/all@1.txt
exits 0 list corpus --suite all
grep '^digest' err >>corpus/suites/all@1.txt
printf 'acme/a:add:n=12\nacme/a:add:n=13\n' >chosen.txt
printf '{\n"format": 1,\n"departures": [{"flush_subnormals": true}]\n}\n' >profile.json
printf 'format 1\nbackend: misbehaving\nkind: wrong value\nreason: déjà vu\n  n=13\n' >known.txt
cp "$MISBEHAVING" mine.so
exits 0 lock corpus
exits 1 corpus --backend mine.so,does=wrong-bit --record base.json
rm out err
cd ..

# use FOLDER: reads all of those files, and prints what came of it.
use() {
  exits 0 "$1/corpus" --backend "$1/mine.so,does=wrong-bit" --cases "$1/chosen.txt" --profile "$1/profile.json" \
    --known-failures "$1/known.txt" --baseline "$1/base.json" --json -
  says "baseline: 2 unchanged"
  says "failures: 1 known, 0 new"
  cat out
  rm -rf certificate
  exits 0 certify "$1/corpus" --suite all --backend "$1/mine.so" --profile "$1/profile.json" --key "$1/lab.key" -o certificate
  never_says "not yet"
  cat certificate/evidence.jsonl
  exits 0 verify certificate --corpus "$1/corpus" --public-key "$1/lab.pub"
}
use clean >expected

texts=$(cd clean && find . -type f ! -name mine.so)
saved="Mes données (é) [1]"
cp -r clean "$saved"
for file in $texts; do
  # Blank lines would change a long string, and the last line lacks its end.
  [[ $file = */lengths.lua ]] || sed -i 's/.*/\n \t\n&  /' "$saved/$file"
  sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' "$saved/$file"
  truncate -s -2 "$saved/$file"
done
use "$saved" >actual
diff expected actual || fail "files saved on Windows gave other results"

cp -r clean returns
for file in $texts; do
  [[ $file = */lengths.lua ]] || tr '\n' '\r' <"clean/$file" >"returns/$file"
done
use returns >actual
diff expected actual || fail "files whose lines end with CR gave other results"

# PowerShell's > writes UTF-16.
echo 'import lprun' >clean/mine.py
for file in $texts ./mine.py; do
  rm -rf wide && cp -r clean wide
  iconv -f UTF-8 -t UTF-16 "clean/$file" >"wide/$file"
  case $file in
  *.pub) exits 2 verify certificate --corpus wide/corpus --public-key wide/lab.pub ;;
  *.py) exits 2 wide/corpus --backend wide/mine.py ;;
  *) exits 2 certify wide/corpus --suite all --backend wide/mine.so --profile wide/profile.json --key wide/lab.key \
    --cases wide/chosen.txt --known-failures wide/known.txt --baseline wide/base.json -o none ;;
  esac
  says "wide/${file#./}: it is not UTF-8 text"
  says "PowerShell"
done

# Below the root a path is part of IDs, which spell its odd bytes in hex.
sums "clean/corpus/été/my case.lua"
exits 0 list clean/corpus/été --filter n=12
prints acme/+C3+A9t+C3+A9/my+20case:add:n=12
exits 0 lock clean/corpus
exits 0 lock clean/corpus/a.lua
exits 0 clean/corpus --backend "$MISBEHAVING"
never_says "not yet locked"
sums clean/corpus/été/my+20case.lua
exits 2 list clean/corpus
says "would have the same IDs"
