"""What is predicted of a node. Each kind of target is one file here."""

from nodebench.registry import Registry

from .classes import Classes
from .multi_label import MultiLabel
from .regression import Regression
from .target import Target

TARGETS = Registry[type[Target]]("target")
TARGETS.update({target.kind: target for target in (Classes, MultiLabel, Regression)})
