"""The package's imports, and its messages."""

import ast
import graphlib
import socket
import unittest
from pathlib import Path

import opcheck
from opcheck import messages
from opcheck.channel import Channel, framed

PACKAGE = Path(opcheck.__file__).parent
LAYERS = ["", "limits", "rules", "oracle", "hook", "bridge", "api"]


def imports_of(path):
    """Also those inside functions, and for types."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for name in node.names:
                places = [(base / name.name).with_suffix(".py"), base / name.name / "__init__.py"]
                yield next(p for p in [*places, base.with_suffix(".py"), base / "__init__.py"] if p.exists())


def layer_of(path):
    if path == PACKAGE / "__init__.py":
        return len(LAYERS)
    folder = path.relative_to(PACKAGE).parts[0]
    return LAYERS.index(folder) if folder in LAYERS else 0


class Imports(unittest.TestCase):
    def setUp(self):
        self.graph = {path: set(imports_of(path)) for path in PACKAGE.rglob("*.py")}

    def test_they_form_no_circle(self):
        self.assertIn(PACKAGE / "hook/watcher.py", self.graph[PACKAGE / "hook/start.py"])
        graphlib.TopologicalSorter(self.graph).prepare()

    def test_none_goes_to_a_higher_layer(self):
        upwards = [(a, b) for a, imported in self.graph.items() for b in imported if layer_of(b) > layer_of(a)]
        self.assertEqual(upwards, [])

    def test_only_two_parts_touch_private_names(self):
        def touches(path):
            nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Attribute)]
            own = [
                n for n in nodes if ast.unparse(n).startswith("torch.") and not ast.unparse(n).startswith("torch.ops")
            ]
            return any(node.attr.startswith("_") and not node.attr.endswith("__") for node in own)

        self.assertEqual({path.parent.name for path in self.graph if touches(path)}, {"private", "patches"})


class Messages(unittest.TestCase):
    def setUp(self):
        self.near, self.far = map(Channel, socket.socketpair())
        self.addCleanup(self.near.socket.close)
        self.addCleanup(self.far.socket.close)

    def test_one_comes_back_as_its_class(self):
        self.near.send(messages.Read(1, 2, 3))
        self.assertEqual(self.far.receive(messages.Run, messages.Read), messages.Read(1, 2, 3))

    def test_a_field_that_its_class_lacks_is_an_error(self):
        self.near.write(framed(messages.Read(1, 2, 3), last=4))
        self.assertRaisesRegex(TypeError, "last", self.far.receive, messages.Read)
