"""What private/ takes from PyTorch's private names, and what errors.py makes of its exceptions."""

import sys
import unittest
import unittest.mock

import torch
from opcheck import private
from opcheck.errors import explain

aten = torch.ops.aten


class Seen(private.WatchingMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), keywords=None):
        node = private.running_node()
        self.calls.append((operator, node and (private.number_of(node), private.running_backward_pass())))
        return operator(*args, **(keywords or {}))


class Private(unittest.TestCase):
    def test_operators_are_described(self):
        overloads = {schema.overload_name for schema in private.schemas_named("aten::add")}
        self.assertEqual(("Tensor" in overloads, "int" in overloads), (True, False))
        self.assertIn("aten::mm", private.registered_names())
        self.assertEqual(
            [private.has_kernel(op.default, "CPU") for op in (aten.mm, aten.cudnn_convolution)], [True, False]
        )
        self.assertEqual([private.is_composite(op.default) for op in (aten.matmul, aten.mm)], [True, False])
        self.assertEqual([private.takes_numbers_as_tensors(n) for n in ("aten::add", "aten::mm")], [True, False])
        self.assertIsNotNone(private.decomposition_of(aten.gelu.default))

    def test_a_gradient_knows_the_number_of_its_forward_call(self):
        y = torch.ones(2, requires_grad=True).exp()
        number = private.next_node_number() - 1
        with Seen() as mode:
            for _ in range(2):
                y.backward(torch.ones(2), retain_graph=True)
        first, second = [node for operator, node in mode.calls if operator == aten.mul.Tensor]
        self.assertEqual((first[0], second, private.running_backward_pass()), (number, (number, first[1] + 1), -1))

    def test_a_kernel_keeps_its_lazy_conjugates_beneath_a_mode(self):
        x = torch.tensor([[1, 2j], [3 - 1j, 4]])
        with Seen():
            inverse = torch.linalg.pinv(x)
        self.assertTrue(torch.equal(inverse, torch.linalg.pinv(x)))

    def test_the_callers_autocast_can_be_had_beneath_a_mode(self):
        found = []

        class Asks(private.WatchingMode):
            def __torch_dispatch__(self, operator, types, args=(), keywords=None):
                found.append(torch.is_autocast_enabled("cpu"))
                found.append(
                    private.call_with_keys(
                        private.keys_for_inner_calls(operator), lambda: torch.is_autocast_enabled("cpu")
                    )
                )
                with Seen().again():
                    return private.run_kernel(operator, list(args), args, {})

        x = torch.ones(2)
        with torch.autocast("cpu"), Asks():
            x.neg()
        self.assertEqual(found, [False, True])

    def test_the_jit_tracer_is_told_of_the_inner_call_of_a_convolution(self):
        class Traces(private.WatchingMode):
            def __torch_dispatch__(self, operator, types, args=(), keywords=None):
                if private.is_jit_tracing():
                    return private.run_with_jit_tracer(operator, args, keywords or {})
                return operator(*args, **(keywords or {}))

        x = torch.ones(1, 1, 2)
        with Traces():
            traced = torch.jit.trace(torch.conv1d, (x, x.clone()), check_trace=False)
        self.assertIn("_convolution", traced.code)

    def test_calls_can_be_kept_from_the_profiler_and_from_torch_functions(self):
        x = torch.ones(2).as_subclass(type("Marked", (torch.Tensor,), {}))
        with torch.autograd.profiler.profile() as profile, private.without_torch_functions():
            with private.unprofiled():
                x.sin()
            self.assertIs(type(x.cos()), torch.Tensor)
        self.assertEqual([event.name for event in profile.function_events], ["aten::cos"])

    def test_a_gpu_that_has_not_started_has_no_tensors(self):
        self.assertEqual([private.may_have_tensors_on(t) for t in (set(), {"cuda"}, {"cpu"})], [False, False, True])
        with unittest.mock.patch.object(torch.cuda, "_queued_calls", []) as queued:
            private.on_each_gpu_start(int)
        self.assertEqual([callback for callback, _ in queued], [int])

    def test_a_mode_can_pause_on_the_stack(self):
        x = torch.ones(2)
        with Seen() as mode:
            self.assertTrue(private.may_turn_modes_off(sys._getframe()))
            private.turn_modes(False)
            x.sin()
            torch.ones(2, requires_grad=True).exp().grad_fn._saved_result.tan()  # it is detached through the modes
            private.turn_modes(True)
            x.cos()
        self.assertEqual([operator for operator, _ in mode.calls], [aten.cos.default])

    def test_errors_of_libraries_are_no_refusals(self):
        kinds = {
            "NCCL error in: ProcessGroupNCCL.cpp:1970, unhandled system error": "device",
            "CUDA error: HIPBLAS_STATUS_NOT_SUPPORTED when calling `hipblasLtMatmul`": "device",
            "Triton Error [CUDA]: an illegal memory access was encountered": "device",
            "miopenStatusInternalError": "device",
            "HIP out of memory. Tried to allocate 2.00 GiB": "memory",
            "mat1 and mat2 shapes cannot be multiplied (3x4 and 5x6)": "refused",
        }
        self.assertEqual({text: explain(RuntimeError(text)).kind for text in kinds}, kinds)
