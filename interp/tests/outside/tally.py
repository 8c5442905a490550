"""Counts comparisons with an outside source, and fails on a disagreement that is not settled."""

import sys
from collections import Counter

import numpy as np
from reference import DTYPES, codes_of, judge


def _spelled(array, at):
    return f"{array[at]} ({int(codes_of(array)[at]):#x})"


class Tally:
    def __init__(self, source, settled):
        """`settled` maps a name to the reason why the specification is on the reference's side."""
        self.source, self.settled = source, settled
        self.calls = self.elements = self.undetermined = self.unsettled = 0
        self.excused = Counter()
        # The bridge must be able to say no: 17 is a tie in this format, and goes to 16.
        claimed = np.array([16, 18], DTYPES["e4m3fn"])
        control = judge("cast", [np.array([17, 17], np.float32)], [claimed])
        assert control.wrong[0].tolist() == [False, True]

    def compare(self, label, op, operands, claimed, excuses=None, **attributes):
        """`excuses()` maps names in `settled` to masks of the elements that they may excuse."""
        verdict = judge(op, operands, [claimed], **attributes)
        self.undetermined += verdict.undetermined
        self.note(label, verdict.wrong[0], operands, claimed, verdict.canonical, excuses)

    def note(self, label, differs, operands, claimed, ours, excuses=None):
        self.calls += 1
        self.elements += claimed.size
        if not differs.any():
            return
        for name, mask in (excuses() if excuses else {}).items():
            self.excused[name] += np.count_nonzero(differs & mask)
            differs = differs & ~mask
        if differs.any():
            at = tuple(np.argwhere(differs)[0])
            alike = [x for x in operands if x is not None and x.shape == claimed.shape]
            self.disagree(
                f"{label}: {np.count_nonzero(differs)} elements differ. From "
                f"{', '.join(_spelled(x, at) for x in alike)}, {self.source} gives "
                f"{_spelled(claimed, at)} and the reference {_spelled(ours(), at)}"
            )

    def disagree(self, text):
        self.unsettled += 1
        print("UNSETTLED", text)

    def finish(self, least_calls):
        print(
            f"{self.source}: {self.calls} calls, {self.elements} elements, "
            f"{self.undetermined} of them undetermined"
        )
        for name in self.settled.keys() | self.excused.keys():
            print(f"  {self.excused[name]} settled: {self.settled[name]}")
            if not self.excused[name]:
                self.disagree(f"the exception {name} no longer excuses anything")
        if self.calls < least_calls or self.elements == self.undetermined:
            self.disagree(f"too little was compared: at least {least_calls} calls were due")
        sys.exit(bool(self.unsettled))
