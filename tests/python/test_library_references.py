"""Each built-in reference against a plain implementation of its own, whole and in part."""

import contextlib
import inspect
import unittest
from unittest import mock

import library_layers  # noqa: F401  (it adds its samples)
import torch
from judging import as_the_oracle
from library_attention import SAMPLES
from opcheck import parts
from opcheck.errors import NotCovered
from opcheck.hook.homes import Home
from opcheck.hook.referenced import ReferencedCapture, Subject
from opcheck.oracle.drift import excess
from opcheck.references import REFERENCES
from opcheck.rules.kernels import caches, paged
from opcheck.rules.referenced import reference_named

# What the operators' schemas declare, by the start of their names.
WRITES = {
    "flash_attn::_flash_attn_backward": "dq dk dv",
    "flash_attn::_flash_attn_varlen_backward": "dq dk dv",
    "flash_attn::": "",
    "_C::rotary": "query key",
    "_C::fused_add": "input residual",
    "_C::compute_slot": "slot_mapping",
    "_C::dynamic": "out scale",
    "_moe_C::topk": "topk_weights topk_indices token_expert_indices",
    "": "out output c output_q output_s",
}


def capture_of(name, make, fault, **changes):
    torch.manual_seed(0)
    given, kernel = make(name) if "name" in inspect.signature(make).parameters else make()
    record = reference_named(name)
    for earlier in ("_C::cpu_attn_reshape_and_cache",) * ("isa" in given) + ("_C::create_onednn_mm_handler",) * (
        "handler_tensor" in given
    ):
        reference_named(earlier).note(given, 7)
    names = record.parameters.split() or list(record.signature().parameters)
    arguments = {parameter: {**given, **changes}.get(parameter) for parameter in names}
    writes = list(record.writes) or next(own for start, own in WRITES.items() if name.startswith(start)).split()
    capture = ReferencedCapture(Subject(name, record, writes, Home(), None), arguments, {})
    capture.finish(kernel(fault))
    return capture


def passes(capture):
    """As the judge has it: within the limit, or within that of a mode that every kernel has."""
    with as_the_oracle():
        estimator = capture.estimator()
        for modes in ([], ["half-intermediates"]):
            found = estimator.expectations(modes)
            pairs = [
                (due, capture.outputs[label] if due.measured is None else due.measured) for label, due in found.items()
            ]
            assert modes or any(torch.as_tensor(due.radius).isfinite().any() for due, _ in pairs)
            if pairs and all((excess(due, actual) <= 1).all() for due, actual in pairs):
                return True
    return False


@contextlib.contextmanager
def with_little_room():
    sizes = [(parts, "WHOLE", 1024), (parts, "PART", 2048), (parts, "BRIEF", 2048), (paged, "MOST", 5000)]
    with contextlib.ExitStack() as patches:
        for module, name, size in [*sizes, (caches, "MOST", 40000)]:
            patches.enter_context(mock.patch.object(module, name, size))
        yield


class LibraryReferences(unittest.TestCase):
    def test_each_has_a_sample(self):
        self.assertEqual(set(REFERENCES) - {name for name, _, _ in SAMPLES}, {"_C::create_onednn_mm_handler"})

    def test_a_plain_implementation_passes_and_each_fault_fails(self):
        for name, make, faults in SAMPLES:
            for fault in ["", *faults]:
                with self.subTest(name=name, fault=fault):
                    self.assertEqual(passes(capture_of(name, make, fault)), not fault)

    def test_so_it_is_with_the_part_of_a_large_call(self):
        cut = set()
        for name, make, faults in SAMPLES:
            for fault in ["", *faults[:1]]:
                with self.subTest(name=name, fault=fault), with_little_room():
                    capture = capture_of(name, make, fault)
                    self.assertEqual(passes(capture), not fault)
                    cut.update([name] * bool(capture.selection and capture.selection.is_part))
        self.assertGreater(len(cut), 35)

    def test_only_the_pages_that_are_read_are_copied(self):
        name, make, _ = next(each for each in SAMPLES if each[0].endswith("unified_attention"))
        capture = capture_of(name, make, "")
        self.assertEqual((len(capture.inputs["k"]), capture.selection.is_part), (6, False))

    def test_a_form_that_is_not_known_is_not_judged(self):
        name, make, _ = next(each for each in SAMPLES if each[0].endswith("unified_attention"))
        for change in ({"qq_bias": torch.ones(2, 2)}, {"chunk_lookback": 3}, {"k_descale": torch.rand(3, 2)}):
            with self.subTest(change=list(change)), self.assertRaisesRegex(NotCovered, "no reference"):
                passes(capture_of(name, make, "", **change))

    def test_a_reference_fits_only_its_own_signature(self):
        record = reference_named("_C::rms_norm.default")
        self.assertTrue(record.fits(["result", "input", "weight", "epsilon"]))
        self.assertFalse(record.fits(["result", "input", "weight", "epsilon", "offset"]))
        self.assertFalse(record.fits(["result", "weight", "input", "epsilon"]))
