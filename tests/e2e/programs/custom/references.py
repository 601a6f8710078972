import opcheck
import torch


@opcheck.reference("mylib::gate")
def gate(x, y, scale):
    return x * y.sigmoid() * scale


@opcheck.reference("mylib::add_into")
def add_into(total, x):
    total += x


@opcheck.reference("mylib:cube")
def cube(x):
    return x**3


@opcheck.reference("mylib:softmax_into")
def softmax_into(x, out, *, temperature):
    return out.copy_(torch.softmax(x.float() / temperature, -1))


@opcheck.reference("mylib:Norm.fused")
def norm(self, x):
    return self.native(x)
