"""The conformance test of the records: a healthy call passes, and a spoiled one fails."""

import importlib
import unittest

import cpu_samples
import gpu_samples
import torch
from judging import Sample, samples_of
from opcheck import parts, private
from opcheck.calls import labelled
from opcheck.errors import Lacking, NotCovered
from opcheck.hook.kinds import Operator
from opcheck.rules import Rule, record_message, registry, rule_of, written_names
from opcheck.rules.properties import ByProperties
from opcheck.tensors import is_inexact, mapped

aten = torch.ops.aten


def spoiled(output, is_random):
    if output.dtype == torch.bool:
        return ~output
    if not is_inexact(output):
        return output + 1
    return output * 1.3 + 0.3 if is_random else output * 1.01 + 0.01 * (not output.any())


torch.library.define("aiter::of_its_gpu", "(Tensor x) -> Tensor")


def without_reference():
    """Only a GPU has these, and no record says what they compute."""
    yield aten._cslt_sparse_mm.default, (torch.ones(16, 16),) * 2
    yield torch.ops.prims.inductor_random.default, ([4], torch.tensor(1), "rand")
    yield torch.ops.aiter.of_its_gpu.default, (torch.ones(4),)


class Conformance(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        private.load_inductor_prims()
        torch.manual_seed(0)
        cls.of_gpus = [(op, arguments, outputs) for op, arguments, outputs in gpu_samples.samples()]
        cls.unjudged = [Sample.of_kernel(op, args, {}, {"result": torch.ones(4)}) for op, args in without_reference()]
        cls.samples = [
            *samples_of(cpu_samples.program).values(),
            *(Sample.of_kernel(*call) for call in cpu_samples.composites()),
            *(Sample.of_function(*call) for call in cpu_samples.public()),
            *(Sample.of_kernel(op, (), arguments, outputs) for op, arguments, outputs in cls.of_gpus),
        ]

    def test_every_record_has_a_sample(self):
        records = {type(record) for record in registry.RULES.values() if record.computes}
        self.assertEqual(records - {type(sample.record) for sample in self.samples + self.unjudged}, set())

    def test_a_healthy_call_passes_and_each_spoiled_output_fails(self):
        for sample in self.samples:
            with self.subTest(sample.call.function):
                by_properties = isinstance(sample.record, ByProperties)
                if sample.record.is_open and not by_properties:
                    self.assertRaises(NotCovered, sample.expected)
                    continue
                self.assertTrue(sample.passes())
                expected = sample.expected()
                labels = [label for label in sample.outputs if label in expected or by_properties]
                # A residual is held against a limit, and not against a value.
                labels = labels[:1] if sample.call.function.startswith("adapters.linalg") else labels
                self.assertTrue(labels)
                for label in filter(lambda label: sample.outputs[label].numel(), labels):
                    wrong = {**sample.outputs, label: spoiled(sample.outputs[label], by_properties)}
                    self.assertFalse(sample.passes(wrong), label)

    def test_what_has_no_reference_is_not_covered(self):
        for sample in self.unjudged:
            self.assertRaises(NotCovered, sample.expected)

    def test_the_gpu_samples_have_the_shapes_of_the_meta_kernels(self):
        compared = 0
        for operator, arguments, outputs in self.of_gpus:
            on_meta = mapped(arguments, lambda v: v.to("meta") if torch.is_tensor(v) else v)
            try:
                shapes = {label: t.shape for label, t in labelled(operator(**on_meta))}
            except (RuntimeError, AttributeError, TypeError):  # it has none, or none for these arguments
                continue
            compared += 1
            for label in outputs.keys() & shapes.keys():
                self.assertEqual(outputs[label].shape, shapes[label], (operator, label))
        self.assertGreater(compared, 15)

    def test_a_gradients_kernel_gets_a_derived_limit(self):
        bounded = [sample for sample in self.samples if sample.record.bounds_results]
        self.assertGreater(len(bounded), 10)
        for sample in bounded:
            self.assertTrue(any(expected.derived for expected in sample.expected().values()), sample.call.function)

    def test_every_name_is_an_operator(self):
        for module in ("_functional_collectives", "_symmetric_memory", "tensor"):  # they register some
            importlib.import_module(f"torch.distributed.{module}")
        names = [key for key in registry.RULES if isinstance(key, str) and "::" in key]
        names = [name for name in names if not name.startswith(("_C::", "_vllm", "vllm::"))]
        self.assertEqual([name for name in names if not private.is_registered(name)], [])


class Records(unittest.TestCase):
    def test_an_operator_has_one(self):
        self.assertRaisesRegex(ValueError, "has a record already", registry.rule(registry.aten("mm")), Rule)

    def test_one_without_a_record_gets_no_allowance(self):
        x = torch.rand(64) + 1
        for operator in (aten.lgamma.default, aten.digamma.default, aten.linalg_vector_norm.default):
            self.assertIs(type(rule_of(operator)), Rule)
            modes = ["tf32", "half-accumulation", "narrow-winograd"]
            self.assertEqual(Sample.of_kernel(operator, (x,)).expected(modes=modes), {})

    def test_a_name_decides_nothing(self):
        names = "cummax _convert_weight_to_int4pack upsample_bilinear2d hamming_window masked_scatter_ _standard_gamma"
        names += " max_pool2d_with_indices_backward avg_pool2d_backward"
        for name in names.split():
            self.assertEqual(record_message(getattr(aten, name).default).computation, "other", name)
        self.assertEqual(record_message(aten.addmv_.default).computation, "product")

    def test_statistics_are_written_although_no_schema_says_so(self):
        self.assertEqual(written_names(aten.native_batch_norm.default), ["running_mean", "running_var"])
        self.assertEqual(written_names(aten.native_batch_norm_backward.default), [])

    def test_bookkeeping_is_not_watched(self):
        operators = (aten.empty.memory_format, aten.t_.default, torch.ops.prim.device.default, aten.zero_.default)
        self.assertEqual([Operator(operator).computes for operator in operators], [False, False, False, True])

    def test_a_gpu_multiplies_only_its_own_float8(self):
        record, ocp = rule_of(aten._scaled_mm.default), {"self": torch.ones(1).to(torch.float8_e4m3fn)}
        record.require_support(ocp, "sm_90")
        self.assertRaises(Lacking, record.require_support, ocp, "gfx942")


class Cuts(unittest.TestCase):
    def setUp(self):
        for name, size in (("WHOLE", 256), ("PART", 128), ("LARGEST", 2048)):
            self.addCleanup(setattr, parts, name, getattr(parts, name))
            setattr(parts, name, size)

    def test_the_part_of_a_healthy_call_passes_and_a_wrong_last_element_is_in_it(self):
        x, rows = torch.randn(64, 8), torch.tensor([1, 3, 1])
        for operator, *args in (
            (aten.add.Tensor, x, x[0]),
            (aten._to_copy.default, x),
            (aten._softmax.default, x, 1, False),
            (aten.mm.default, x, x[:8]),
            (aten.addmm.default, x[0], x, x[:8]),
            (aten.bmm.default, x.view(16, 4, 8), x.view(16, 8, 4)),
            (aten.embedding.default, x.T, rows),
            (aten.embedding_dense_backward.default, x.T[:3], rows, 8, -1, False),
            (aten.convolution.default, x.view(64, 1, 8), x[:2, None, :3], None, [1], [0], [1], False, [0], 1),
        ):
            with self.subTest(operator):
                sample = Sample.of_kernel(operator, args)
                part = sample.outputs["result"]
                self.assertLess(part.numel(), sample.result.numel())
                self.assertEqual(part.flatten()[-1], sample.result.flatten()[-1])
                self.assertTrue(sample.passes())

    def test_a_reduction_over_lists_is_not_cut_as_if_it_were_pointwise(self):
        x = torch.randn(512)
        self.assertEqual(Sample.of_kernel(aten._foreach_max.default, ([x],)).operands["self[0]"].numel(), 512)
        self.assertLess(Sample.of_kernel(aten._foreach_neg.default, ([x],)).operands["self[0]"].numel(), 512)
