"""The contextual stochastic block model (Deshpande et al. 2018), as Chien et al. 2021 parametrise it."""

import math
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from nodebench.datasets.graph import Graph, make_graph
from nodebench.datasets.limits import check_size
from nodebench.datasets.sampling import sample_pairs, sample_positions, stream


class CSBM(BaseModel):
    """Two equal classes. `phi` moves the signal from the features (0) to the edges (±1).

    Edges join nodes of one class for phi > 0 and of different classes for phi < 0.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    phi: float = Field(default=0.5, ge=-1, le=1)
    nodes: int = Field(default=5000, ge=4, multiple_of=2)
    features: int = Field(default=2000, ge=1)
    degree: float = Field(default=5.0, gt=0)
    epsilon: float = Field(default=3.25, ge=-1)
    graph_seed: int = Field(default=0, ge=0)

    @property
    def edge_signal(self) -> float:
        """λ√d: how far the degree within a class lies above d, and that across classes below it."""
        return math.sqrt((1 + self.epsilon) * self.degree) * math.sin(self.phi * math.pi / 2)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if abs(self.edge_signal) > self.degree:
            raise ValueError(f"degree {self.degree:g} is too small for this phi; use at least 1 + epsilon")
        if self.degree + abs(self.edge_signal) > self.nodes:
            raise ValueError(f"degree {self.degree:g} is too large for {self.nodes} nodes")
        check_size(self.nodes, int(self.nodes * self.degree / 2), self.nodes * self.features)
        return self

    def generate(self) -> Graph:
        n, f, half = self.nodes, self.features, self.nodes // 2
        rng = stream("csbm-edges", self.graph_seed)
        within, across = (self.degree + self.edge_signal) / n, (self.degree - self.edge_signal) / n
        first, second = sample_pairs(half, within, rng), sample_pairs(half, within, rng) + half
        u, v = np.divmod(sample_positions(half * half, across, rng), half)
        edges = np.hstack([first, second, np.stack([u, v + half])])

        rng = stream("csbm-features", self.graph_seed)
        mu = math.sqrt(n / f * (1 + self.epsilon)) * math.cos(self.phi * math.pi / 2)
        centre = (math.sqrt(mu / n) * rng.standard_normal(f) / math.sqrt(f)).astype(np.float32)
        x = rng.standard_normal((n, f), dtype=np.float32)
        x /= math.sqrt(f)
        x[:half] -= centre
        x[half:] += centre
        return make_graph("csbm", x, np.repeat([0, 1], half), edges)
