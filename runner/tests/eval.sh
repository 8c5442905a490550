#!/usr/bin/env bash
# lprun eval prints exact values, results and bits, and each back end's answer beside them.
source "$(dirname "$0")/lib.sh"

exits 0 eval 'lp.tensor("f32", {465}):cast("e4m3fn")'
prints "e4m3fn 1" "[0]  exact 465  result nan (0x7f)"

exits 1 eval 'lp.tensor("f32", { 465, 1 }):cast("e4m3fn")' --backend cpu \
  --backend faulty,fault=f32-to-e4m3fn-saturates,label=theirs --backend "$MISBEHAVING,label=other"
says "[0]  exact 465  result nan (0x7f)  cpu nan (0x7f)  theirs 448 (0x7e) WRONG"
says "[1]  exact 1  result 1 (0x38)  cpu 1 (0x38)  theirs 1 (0x38)"
says "theirs: failed: wrong value in cast"
says "other: skipped"

exits 0 eval 'lp.tensor("bf16", 0.1), lp.tensor("f32", { 0 / 0 }):cast("i8")'
says "value 0.100097656 (0x3dcd)"
says "result undetermined"
exits 0 eval 'lp.tensor("f32", { 1, 2 ^ -30 }):sum()'
says "exact 1.00000000093132257462  result 1 (0x3f800000)  allowed 0.999999881 (0x3f7ffffe) to 1.00000012 (0x3f800001)"
exits 0 eval 'lp.input("u8", { 300 }, lp.every {})'
ends_with "and 44 more elements"

exits 2 eval 'lp.tensor("f33", 1)'
says 'did you mean "f32"?'
exits 2 eval '1 + 1'
says "must be a tensor"
exits 2 eval
