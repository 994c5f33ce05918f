"""The operators that models share. All of the speed lives here, so that a model reads like its equations.

Each has a CPU path on the quickest kernel that torch offers or on a compiled loop,
and a portable path for any other device.
"""

from .attention import attend, attend_by_products
from .contrast import ncontrast
from .dense import Linear, linear
from .dropout import dropout
from .geometry import closest_pairs, isomap, poincare
from .lanczos import lanczos
from .prepared_graph import PreparedGraph
from .receptive_field import Hop, receptive_field, whole
from .sparse import Features, SparseMatrix, polynomial
