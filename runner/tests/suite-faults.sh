#!/usr/bin/env bash
# Each seeded fault fails a required case of some suite, even if it declares all that the suite permits,
# and so earns no certificate for it. unsuited-faults.txt lists the exceptions.
source "$(dirname "$0")/lib.sh"

minisign -G -W -p lab.pub -s lab.key >/dev/null
suites=(core training fp8 mx)
for suite in "${suites[@]}"; do
  sed -n 's/^may-declare //p' "$SOURCE/corpus/suites/$suite@1.txt" | jq -s '{format: 1, departures: .}' >"$suite.json"
done

# is_denied FAULT FILE [PROFILE]: by default under each suite's floor.
is_denied() {
  local path suite
  for path in "$2.lua" "${2%/*}"; do
    for suite in "${suites[@]}"; do
      "$LPRUN" certify "$SOURCE/corpus/$path" --backend "faulty,fault=$1" --suite "$suite" --key lab.key -o denied \
        --profile "${3:-$suite.json}" --fail-fast --timeout 2 --jobs 1 >out 2>err || true
      if grep -q '^  1 failed:' out && [ ! -e denied ]; then return 0; fi
    done
  done
  return 1
}

covered=0 listed=$SOURCE/runner/tests/unsuited-faults.txt
while IFS='|' read -r fault _ file _; do
  ! grep -qx "$fault" "$listed" || continue
  covered=$((covered + 1))
  profile=()
  ! grep -qx "$fault, if declared" "$listed" || profile=(strict)
  is_denied "$fault" "$file" "${profile[@]}" || echo "$fault" >>missed
done < <(sed -n '/^[a-z]/s/ | /|/gp' "$SOURCE/kernels/faulty/tests/faults.txt")

[ ! -e missed ] || fail "no suite catches: $(cat missed)"
echo "$covered faults earn no certificate for a suite"
[ $covered -gt 0 ] || fail "no fault was tried"
