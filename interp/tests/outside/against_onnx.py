"""The reference must allow the expected outputs of the installed ONNX package's node tests."""

import importlib
import pkgutil
from collections import Counter

import numpy as np
import onnx
from onnx.backend.test.case import node as node_cases
from onnx_nodes import TRANSLATIONS, Unshared
from reference import NAMES, Objection, codes_of
from tally import Tally

SETTLED = {
    "test_clip_min_greater_than_max": "ONNX defines a min above max; lprun calls it invalid",
    "test_reduce_max_empty_set": "ONNX gives an empty maximum -infinity; lprun calls it invalid",
    "zero-point": "QuantizeLinear adds its zero point of 0, which turns -0 into 0; lprun has none",
}


def shared_cases():
    """Importing a module makes its cases. All of them would take minutes."""
    wanted = {name.lower().replace("orequal", "equal") for name in TRANSLATIONS}
    for module in pkgutil.iter_modules(node_cases.__path__):
        if module.name.replace("_", "").replace("orequal", "equal") in wanted:
            importlib.import_module(f"{node_cases.__name__}.{module.name}")
    return [case for case in node_cases._NodeTestCases if "_expanded" not in case.name]


def as_array(value):
    array = (
        onnx.numpy_helper.to_array(value)
        if isinstance(value, onnx.TensorProto)
        else np.asarray(value)
    )
    if array.dtype not in NAMES:
        raise Unshared("text or 2-bit integers")
    return array


def attribute_value(attribute):
    value = onnx.helper.get_attribute_value(attribute)
    return value.decode() if isinstance(value, bytes) else value


def compare(case, node):
    ((inputs, outputs),) = case.data_sets
    given, expected = iter(inputs), as_array(outputs[0])
    arrays = [as_array(next(given)) if name else None for name in node.input]
    settings = {attribute.name: attribute_value(attribute) for attribute in node.attribute}
    op, operands, attributes = TRANSLATIONS[node.op_type](expected, *arrays, **settings)
    if op.endswith("_norm"):
        expected = expected.reshape(operands[0].shape)
    excuses = {}
    if op == "quantize_static":
        is_minus_zero = (operands[0] == 0) & np.signbit(operands[0])
        excuses["zero-point"] = is_minus_zero & (codes_of(expected) == 0)
    tally.compare(case.name, op, operands, expected, excuses.copy, **attributes)


np.seterr(all="ignore")
tally = Tally(f"ONNX {onnx.__version__}", SETTLED)
compared, left_out = Counter(), Counter()
for case in shared_cases():
    (node,) = case.model.graph.node
    try:
        compare(case, node)
        compared[node.op_type] += 1
    except Unshared as reason:
        left_out[str(reason)] += 1
    except Objection as objection:
        if case.name in SETTLED and str(objection).startswith("invalid"):
            tally.excused[case.name] += 1
        else:
            tally.disagree(f"{case.name}: {objection}")

for name in TRANSLATIONS.keys() - compared.keys():
    tally.disagree(f"no test of {name} was compared")
print(f"{len(compared)} operators. Tests left out: {dict(left_out)}")
tally.finish(least_calls=357)
