"""How a model that is trained on batches makes its predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np
import torch
from torch import Tensor

from nodebench.datasets.sampling import stream
from nodebench.models.base import GraphModel, Layered
from nodebench.models.ops import PreparedGraph

from .block import layer_by_layer, stacked
from .neighbourhoods import BLOCK
from .sampler import Sampling, epoch_batches

Forward = Callable[[PreparedGraph], Tensor]  # it gives a row for each seed at least


@dataclass(frozen=True)
class Inference:
    """Gives the outputs for some nodes of a graph, or with None for all. The same nodes get the same batches each time.

    Attributes:
        trusted: whether the model is a built-in one, whose `layer` is sure to read its input only through the hop.
    """

    sampling: Sampling
    seed: int
    trusted: bool = False

    def on_whole_graph(self, model: GraphModel) -> bool:
        """Whether the model is simply called on the whole graph."""
        return self.sampling.all_neighbours and model.depth != 0 and not self._is_layered(model)

    def logits(self, model: GraphModel, graph: PreparedGraph, nodes: Tensor | None = None) -> Tensor:
        return self._outputs(model, graph, nodes, embed=False)

    def embeddings(self, model: GraphModel, graph: PreparedGraph) -> Tensor:
        return self._outputs(model, graph, None, embed=True)

    def in_batches(self, forward: Forward, graph: PreparedGraph, nodes: Tensor | None = None) -> Tensor:
        """From batches like those of training."""
        return self._in_batches(forward, graph, _listed(nodes, graph), self.sampling)

    def _is_layered(self, model: GraphModel) -> TypeGuard[Layered]:
        return self.trusted and isinstance(model, Layered)

    def _outputs(self, model: GraphModel, graph: PreparedGraph, nodes: Tensor | None, embed: bool) -> Tensor:
        forward = model.embed if embed else model
        if self.on_whole_graph(model):
            return forward(graph) if nodes is None else forward(graph).index_select(0, nodes)
        wanted = _listed(nodes, graph)
        if model.depth == 0:
            return self._in_batches(forward, graph, wanted, Sampling("node", BLOCK))
        if self._is_layered(model):
            blocks = layer_by_layer(model, graph, wanted, model.hidden_layers if embed else model.num_layers)
            return stacked(blocks if embed else map(model.read_out, blocks), len(wanted))
        return self._in_batches(forward, graph, wanted, self.sampling.up_to(model.depth))

    def _in_batches(
        self, forward: Forward, graph: PreparedGraph, nodes: np.ndarray, sampling: Sampling
    ) -> Tensor:
        outputs = None
        for batch, positions in epoch_batches(graph, sampling, nodes, stream("evaluation", self.seed)):
            rows = forward(batch)[: batch.batch_size]
            if outputs is None:
                outputs = rows.new_empty((len(nodes), *rows.shape[1:]))
            outputs.index_copy_(0, torch.from_numpy(positions).to(rows.device), rows)
        assert outputs is not None
        return outputs


def _listed(nodes: Tensor | None, graph: PreparedGraph) -> np.ndarray:
    return np.arange(graph.num_nodes) if nodes is None else nodes.cpu().numpy()
