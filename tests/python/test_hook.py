"""Parts of the hook: the sampler, and races that no whole program can be made to run into."""

import dataclasses
import threading
import time
import types
import unittest
from unittest import mock

import torch
from opcheck.hook import kinds
from opcheck.hook.agreement import Agreement, can_agree
from opcheck.hook.capture import Capture
from opcheck.hook.cuda_graphs import CudaGraphs
from opcheck.hook.kinds import Kinds, Operator, PutOff
from opcheck.hook.pause import PendingCall
from opcheck.hook.ranges import Range
from opcheck.hook.screen import tensors_of

aten = torch.ops.aten
GPU = torch.device("cuda", 0)


class Captures(unittest.TestCase):
    def setUp(self):
        def kernel(error):
            if error:
                raise error
            self.events.append("begun")

        self.events, self.graphs = [], CudaGraphs()
        self.graph = types.SimpleNamespace(
            capture_begin=lambda error=None: self.graphs.begin(self, lambda: kernel(error)),
            capture_end=lambda error=None: self.graphs.end(self, lambda: kernel(error)),
        )

    def may_work_on(self, device):
        try:
            with self.graphs.held_off(device):
                return True
        except PutOff:
            return False

    def test_a_capture_waits_for_work_in_progress_and_then_keeps_further_work_off(self):
        with self.graphs.held_off(GPU):
            thread = threading.Thread(target=self.graph.capture_begin)
            thread.start()
            while not self.graphs.capturing:
                time.sleep(0.001)
            thread.join(0.05)
            self.events.append("worked")
        thread.join()
        self.assertEqual(self.events, ["worked", "begun"])
        self.assertEqual([self.may_work_on(device) for device in (GPU, torch.device("cpu"))], [False, True])
        self.graph.capture_end()
        self.assertTrue(self.may_work_on(GPU))

    def test_a_capture_that_fails_is_over(self):
        self.assertRaises(OSError, self.graph.capture_begin, OSError)
        self.assertTrue(self.may_work_on(GPU))
        self.graph.capture_begin()
        self.assertRaises(OSError, self.graph.capture_begin, OSError)
        self.assertFalse(self.may_work_on(GPU))
        self.assertRaises(OSError, self.graph.capture_end, OSError)
        self.assertTrue(self.may_work_on(GPU))


class PendingCalls(unittest.TestCase):
    def test_what_a_signal_handler_raises_in_one_reaches_the_program(self):
        def handler():
            raise SystemExit

        call = PendingCall(handler)
        with self.assertRaises(SystemExit):
            call.send()
            for _ in range(1000):
                time.sleep(0.001)


class Sampler(unittest.TestCase):
    def setUp(self):
        options = types.SimpleNamespace(devices=["cpu"])
        self.link = types.SimpleNamespace(
            options=options, counters=[0] * 4096, tell=lambda message: None, is_closed=False
        )
        self.kinds = Kinds(self.link)

    def kind_of(self, operator, *args):
        known = self.kinds.add_operator(operator)
        key = known.key_of(args, {})
        if key not in self.kinds.known:
            self.kinds.known[key] = self.kinds.new_kind(known, args, {})
        return self.kinds.known[key]

    def sampled(self, kind, calls):
        found = []
        for _ in range(calls):
            self.link.counters[kind.number] += 1
            found += [self.link.counters[kind.number]] * self.kinds.is_due(kind)
        return found

    def test_calls_are_sampled_at_the_powers_of_three(self):
        self.assertEqual(self.sampled(self.kind_of(aten.neg.default, torch.ones(2)), 100), [1, 3, 9, 27, 81])

    def test_past_its_share_of_the_time_only_first_calls_are(self):
        self.kinds.spent = 1e9
        self.assertEqual(self.sampled(self.kind_of(aten.neg.default, torch.ones(2)), 100), [1])

    def test_the_next_call_stands_for_one_that_was_put_off(self):
        kind = self.kind_of(aten.neg.default, torch.ones(2))
        self.sampled(kind, 1)
        self.kinds.put_off(kind, "it is captured")
        self.assertEqual(self.sampled(kind, 1), [2])

    def test_strides_and_dtypes_make_a_kind_and_a_learning_rate_does_not(self):
        x = torch.ones(2, 2)
        calls = [(x, 0.1), (x * 2, 0.3), (x.T, 0.1), (x.half(), 0.1), (x, 1.0)]
        numbers = [self.kind_of(aten.mul.Scalar, *call).number for call in calls]
        self.assertEqual([number - numbers[0] for number in numbers], [0, 0, 1, 2, 3])

    def test_past_a_number_of_shapes_the_further_ones_go_by_their_size_class_and_remainder(self):
        with mock.patch.object(kinds, "EXACT_KINDS", 1):
            sizes = (1, 1026, 1030, 1024, 1025, 1087, 1028, 1282, 2050)
            shapes = [self.kind_of(aten.neg.default, torch.ones(n)).shapes for n in sizes]
        self.assertEqual(shapes, ["1", "1026", "1026", "1024", "1025", "1087", "1028", "1282", "2050"])

    def test_ever_new_arguments_take_no_more_memory(self):
        x = torch.ones(1)
        with mock.patch.multiple(kinds, EXACT_KINDS=5, CLASSED_KINDS=20, KEYS_KEPT=10):
            for number in range(3000):
                self.kind_of(aten.add.Scalar, x, number)
        self.assertEqual((len(self.kinds.known), self.kinds.number < 40), (15, True))

    def test_a_device_that_is_not_watched_has_no_kind(self):
        self.link.options.devices = []
        self.assertIsNone(self.kind_of(aten.neg.default, torch.ones(2)))


class Ranges(unittest.TestCase):
    def test_larger_and_far_smaller_values_and_a_new_sign_leave_one(self):
        judged = Range(1.25, 1000)
        judged.add((0.0, 8.0))
        others = [(1.0, 9.0), (0.0, 0.0), (0.0, 11.0), (-1.0, 1.0), (0.0, 1e-4)]
        self.assertEqual([judged.is_left_by(extremes) for extremes in others], [False, False, True, True, True])


class Agreements(unittest.TestCase):
    def agrees(self, operator, *args, spoil=lambda *_: None):
        known = Operator(operator)
        self.assertTrue(can_agree(known, args, {}, torch.device("cpu")))
        agreement = Agreement(known, args, {})
        result = operator(*args)
        spoil(result, *args)
        return agreement.holds(args, {}, result)

    def test_right_calls_agree_and_one_wrong_element_or_a_changed_input_does_not(self):
        for dtype, error in ((torch.float32, 1e-4), (torch.bfloat16, 0.04)):
            torch.manual_seed(0)
            x, y = (torch.rand(2, 8, 8) + 1).to(dtype)
            for call in [
                (aten.mm.default, x, y),
                (aten.tanh.default, x),
                (aten.neg.default, x),
                (aten.mul_.Tensor, x, y),
            ]:
                with self.subTest(dtype=dtype, operator=call[0]):
                    self.assertTrue(self.agrees(*call))
                    self.assertFalse(self.agrees(*call, spoil=lambda out, *_, e=error: out[0, 0].mul_(1 + e)))
                    self.assertFalse(self.agrees(*call, spoil=lambda out, *_: out[0, 0].fill_(float("inf"))))
            self.assertFalse(self.agrees(aten.neg.default, y, spoil=lambda _, given: given.add_(1)))

    def test_no_kernel_agrees_with_itself(self):
        for x in (torch.ones(2, dtype=torch.float64), torch.ones(2, dtype=torch.int64)):
            self.assertFalse(can_agree(Operator(aten.neg.default), (x,), {}, torch.device("cpu")))


class Outputs(unittest.TestCase):
    def test_tensors_are_found_in_dataclasses_and_in_a_dict_that_holds_itself(self):
        x = torch.ones(1)
        held = {"first": dataclasses.make_dataclass("Out", ["logits"])([x])}
        held["itself"] = held
        self.assertEqual(tensors_of((held, None, "x")), [x])


class PrivateNumbers(unittest.TestCase):
    def test_an_integer_too_large_for_a_size_is_one(self):
        def amounts(*args):
            return Capture(aten.roll.default, (torch.ones(999), *args), {}, {}).amounts()

        self.assertEqual([amounts([-918273], [0]), amounts([500], [0])], [["self", "shifts"], ["self"]])


class Parts(unittest.TestCase):
    def test_a_later_modules_call_is_copied_in_a_smaller_part_with_its_last_row(self):
        a, b = torch.randn(2048, 64), torch.randn(64, 2048)
        whole, brief = (Capture(aten.mm.default, (a, b), {}, {}, is_brief) for is_brief in (False, True))
        for capture in (whole, brief):
            capture.finish(a @ b)
        self.assertEqual([c.outputs["result"].numel() < 1 << 19 for c in (whole, brief)], [False, True])
        self.assertTrue(torch.allclose(brief.outputs["result"], brief.inputs["self"] @ brief.inputs["mat2"], atol=1e-4))
        self.assertEqual(brief.outputs["result"][-1, -1], whole.outputs["result"][-1, -1])
