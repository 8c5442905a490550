#!/usr/bin/env bash
# Each seeded fault fails a required case of some suite, and so earns no certificate for it. Those that
# unsuited-faults.txt lists need something that no suite asks for.
source "$(dirname "$0")/lib.sh"

minisign -G -W -p lab.pub -s lab.key >/dev/null
covered=0
# is_denied FAULT PATH SUITE
is_denied() {
  "$LPRUN" certify "$SOURCE/corpus/$2" --backend "faulty,fault=$1" --suite "$3" --key lab.key -o denied \
    --fail-fast --timeout 2 --jobs 1 >out 2>err || true
  grep -q '^  1 failed:' out && [ ! -e denied ]
}
while IFS='|' read -r fault _ file _; do
  ! grep -qx "$fault" "$SOURCE/runner/tests/unsuited-faults.txt" || continue
  covered=$((covered + 1))
  for path in "$file.lua" "${file%/*}"; do
    for suite in core training fp8 mx; do
      ! is_denied "$fault" "$path" $suite || continue 3
    done
  done
  echo "$fault" >>missed
done < <(sed -n '/^[a-z]/s/ | /|/gp' "$SOURCE/kernels/faulty/tests/faults.txt")

[ ! -e missed ] || fail "no suite catches: $(cat missed)"
echo "$covered faults earn no certificate for a suite"
[ $covered -gt 0 ] || fail "no fault was tried"
