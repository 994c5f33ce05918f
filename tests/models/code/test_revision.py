"""A plugin's hash: what changes it, and where it is still that of version 0.2.0."""

import ast
import hashlib

import pytest

from nodebench.models.code.revision import files_digest
from nodebench.models.code.sources import SourceFile, Sources

MODEL = """
class Net(Module):
    def __init__(self, width):
        self.layers = ModuleList()
        self.layers.append(Linear(width, width))
        print(f"{width:>3} wide")

    def forward(self, data):
        return self.layers[0](data.x)
"""


def digest(**texts):
    files = {name: SourceFile(f"{name}.py", text.encode()) for name, text in texts.items()}
    return files_digest(Sources(files), main="main")


def released(text):
    return hashlib.sha256(ast.unparse(ast.parse(text)).encode()).hexdigest()[:16]


def test_swapping_two_helpers_changes_it():
    assert digest(main="import a, b", a="k = 1", b="k = 2") != digest(
        main="import a, b", a="k = 2", b="k = 1"
    )


def test_it_is_the_same_on_every_python():
    """The hash was taken on Python 3.11, 3.12 and 3.13, which do not unparse these alike."""
    text = """e = f"{d['k']}"\na = f"{d['k']!r:>{w}} it's {f'{n:.2f}'}\\n"\nb = f"{n:.2f} {m}"\nc = f'say "{n}"'\n"""
    assert digest(main=text) == "bb2ffc0fcb0dad99"
    assert digest(main=text.replace(".2f", ".3f", 1)) != digest(main=text)


def test_an_ordinary_model_keeps_its_released_hash():
    assert digest(main=MODEL) == released(MODEL)


@pytest.mark.parametrize(
    "method",
    [
        "def step(self): self.steps += 1",
        "def step(self, y): BANK[y >= 0] = y",
        "def step(self, y): BANK.copy_(y)",
        "def step(self, h): return checkpoint(self.block, h)",
        "def step(self, h): return torch.autograd.grad(h.sum(), h)",
        "def step(self, h): h.register_hook(abs)",
        "def step(self, h): return h.numpy()",
        "def reset_parameters(self): pass",
        "def loss(self, output, epoch=0): return epoch",
    ],
)
def test_a_model_that_may_have_been_trained_wrongly_does_not(method):
    text = f"{MODEL}\n    {method}"
    assert digest(main=text) != released(text)
