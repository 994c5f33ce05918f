"""One style for every figure, and one colour and marker for each model."""

from collections import Counter
from itertools import count
from typing import Any, NamedTuple

import seaborn as sns
from matplotlib.colors import to_hex, to_rgb

from nodebench.results.store.stored_cells import StoredCell

# Okabe and Ito's palette, then Paul Tol's muted one: both are made for colour-blind readers.
COLOURS = (
    "#D55E00 #0072B2 #009E73 #E69F00 #CC79A7 #56B4E9 #555555 #882255 #999933 #332288 #44AA99 #AA4499".split()
)
MARKERS = "os^Dv<Xp>P*"
DASHES = [(), (3.7, 1.6), (1, 1.65), (6.4, 1.6, 1, 1.6), (5, 1, 1, 1, 1, 1), (8, 2)]  # in line widths
BUILT_IN = """gprgnn gcn appnp gat sage sgc mlp graph-mlp jknet chebnet bernnet geom-gcn
resnet gcn-res sage-res gat-res deepwalk dgi lanczosnet adalanczosnet""".split()

RC: dict[Any, Any] = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper"),
    "font.family": "DejaVu Sans",
    "axes.grid": True,
    "grid.color": "#ebebeb",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,
}


class Look(NamedTuple):
    """How a series is drawn. `marker` is Matplotlib's code for one."""

    colour: str
    marker: str = ""
    dash: tuple[float, ...] = ()


def nth_style(n: int) -> Look:
    return Look(COLOURS[n % len(COLOURS)], MARKERS[n % len(MARKERS)])


def made_distinct(looks: dict[str, Look], lines: bool) -> dict[str, Look]:
    """The looks with no two alike. Lines of one colour differ by dash, points by marker, and many by tint too."""
    seen: Counter[str] = Counter()
    found = {}
    for name, (colour, marker, _) in looks.items():
        kind = colour if lines else colour + marker
        tints, variant = divmod(seen[kind], len(DASHES))
        seen[kind] += 1
        if tints:
            red, green, blue = (part + (1 - part) * tints / 5 for part in to_rgb(colour))
            colour = to_hex((red, green, blue))
        if lines:
            found[name] = Look(colour, marker, DASHES[variant])
        else:
            found[name] = Look(colour, MARKERS[(MARKERS.index(marker) + variant) % len(MARKERS)])
    return found


def model_styles(cells: list[StoredCell]) -> dict[str, Look]:
    """Each label's colour and marker. A built-in name has the same in every report; others take free ones."""
    labels = list(dict.fromkeys(cell.label for cell in cells))
    number = {label: BUILT_IN.index(label.lower()) for label in labels if label.lower() in BUILT_IN}
    taken = {n % len(COLOURS) for n in number.values()}
    free = (n for n in count(len(BUILT_IN)) if n % len(COLOURS) not in taken or len(taken) == len(COLOURS))
    for label in labels:
        if label not in number:
            number[label] = next(free)
            taken.add(number[label] % len(COLOURS))
    return {label: nth_style(n) for label, n in number.items()}
