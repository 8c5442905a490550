#!/usr/bin/env bash
# suites.sh BACKEND GRADE SUITE...: the back end earns certificates of that grade, which verify.
source "$(dirname "$0")/lib.sh"

minisign -G -W -p lab.pub -s lab.key >/dev/null
for suite in "${@:3}"; do
  exits 0 certify "$SOURCE/corpus" --backend "$1" --suite "$suite" --seed 2027 --key lab.key -o "$suite"
  never_says "not yet pinned"
  holds ".grade == \"$2\"" "$suite/certificate.json"
  exits 0 verify "$suite" --corpus "$SOURCE/corpus" --public-key lab.pub
  mib=$(du -sm "$suite" | cut -f1)
  echo "$suite: $mib MiB"
  [ "$suite" != core ] || [ "$mib" -lt 100 ] || fail "the evidence takes $mib MiB"
done
