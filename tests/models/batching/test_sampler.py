import subprocess
import sys
import tracemalloc
from collections import Counter
from math import comb

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from batch_graphs import KINDS, NODES, prepared
from scipy.stats import chisquare

from nodebench.datasets.graph import make_graph
from nodebench.models import PreparedGraph
from nodebench.models.batching import Sampling, as_pyg_batch, count_steps, epoch_batches
from nodebench.models.batching.neighbourhoods import Neighbourhoods
from nodebench.models.batching.sampler import neighbour_batch
from nodebench.models.registry import MODELS

RULES = [Sampling("neighbor", 8, (3, 2)), Sampling("partition", parts=4), Sampling("node", 8)]
WANTED = np.arange(3, NODES, 2)[:33]


def rng(seed=0):
    return np.random.default_rng(seed)


def arcs_of(graph, numbers):
    """Each arc, by these numbers of its ends, with its weight and attributes."""
    arcs = dict(graph.arcs)
    ends = map(tuple, numbers[arcs.pop("edge_index").numpy()].T.tolist())
    return {pair: [values[at].tolist() for values in arcs.values()] for at, pair in enumerate(ends)}


@pytest.mark.parametrize("fanout", [1, 3, 6])
def test_every_set_of_neighbours_is_equally_likely(fanout):
    star = make_graph("star", np.ones((8, 1)), np.zeros(8), np.stack([np.zeros(7, int), np.arange(1, 8)]))
    around = Neighbourhoods(PreparedGraph.of(star))
    in_one_batch = around.into(np.zeros(7000, int), fanout).sources.reshape(-1, fanout)
    across_seeds = [around.into(np.zeros(1, int), fanout, seed).sources for seed in range(2000)]
    for draws in (in_one_batch, across_seeds):
        sets = Counter(map(frozenset, draws))
        assert {len(each) for each in sets} == {fanout} and len(sets) == comb(7, fanout)
        assert chisquare(list(sets.values())).pvalue > 0.001


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sampling", RULES, ids=lambda rule: rule.kind)
def test_a_batch_is_a_part_of_the_graph_with_its_seeds_first(sampling, kind):
    graph = prepared(kind)
    whole = arcs_of(graph, np.arange(NODES))
    seeds = []
    for batch, positions in epoch_batches(graph, sampling, WANTED, rng()):
        seeds.append(batch.nodes[: batch.batch_size])
        assert seeds[-1].tolist() == WANTED[positions].tolist() and len(set(batch.nodes)) == batch.num_nodes
        assert batch.dense_x.equal(graph.dense_x[batch.n_id])
        assert all(
            batch.attributes[name].equal(values[batch.n_id]) for name, values in graph.attributes.items()
        )
        arcs = arcs_of(batch, batch.nodes)
        assert len(arcs) == batch.edge_index.shape[1] and all(whole[pair] == arcs[pair] for pair in arcs)
        if sampling.kind == "partition":
            assert set(arcs) == {pair for pair in whole if set(pair) <= set(batch.nodes)}
            assert abs(batch.a - graph.a[batch.nodes][:, batch.nodes]).sum() == 0
        assert sampling.kind != "node" or not arcs
    assert sorted(np.concatenate(seeds)) == WANTED.tolist()
    assert len(seeds) == count_steps(sampling, len(WANTED)) == 4  # the 33rd node is not left by itself


@pytest.mark.parametrize("kind", ["plain", "directed"])
def test_each_hop_has_its_fan_out_of_edges_into_the_hop_before(kind):
    graph = prepared(kind)
    batch = neighbour_batch(graph, WANTED[:4], (2, -1, 1), rng())
    ends = np.cumsum([0, *batch.sample.hops])
    degree = np.bincount(graph.edge_index[1], minlength=NODES)[batch.nodes]
    edges_per_hop = as_pyg_batch(batch, 0)["num_sampled_edges_per_hop"]
    for hop, (sources, targets) in enumerate(batch.edge_index.split(edges_per_hop, dim=1)):
        frontier = np.arange(ends[hop], ends[hop + 1])
        assert targets.tolist() == frontier.repeat(degree[frontier].clip(max=[2, NODES, 1][hop])).tolist()
        assert {node for node in sources.tolist() if node >= ends[hop + 1]} == set(
            range(*ends[hop + 1 : hop + 3])
        )


@pytest.mark.parametrize("sampling", RULES, ids=lambda rule: rule.kind)
def test_the_batches_depend_on_the_seed_alone(sampling):
    def drawn(graph, seed):
        batches = epoch_batches(graph, sampling, WANTED, rng(seed))
        return [(batch.nodes.tolist(), batch.edge_index.tolist()) for batch, _ in batches]

    used = prepared("plain")
    assert drawn(used, 1) != drawn(used, 0) == drawn(prepared("plain"), 0)


@pytest.mark.parametrize("matrix", ["adjacency", "loopless_adjacency", "random_walk"])
def test_a_sampled_operator_is_unbiased(matrix):
    graph = prepared("weighted")
    generator = rng()
    batches = (neighbour_batch(graph, WANTED, (2,), generator) for _ in range(400))
    draws = torch.stack([(getattr(batch, matrix) @ batch.x)[: len(WANTED)] for batch in batches])
    error = draws.mean(dim=0) - (getattr(graph, matrix) @ graph.x)[WANTED]
    assert (error.abs() <= 4.5 * draws.std(dim=0) / 400**0.5 + 1e-5).all()


@pytest.mark.parametrize("name", ["sage", "gcn", "gat", "sign"])
@pytest.mark.parametrize("sparse", [False, True])
def test_a_step_makes_nothing_of_the_graphs_size(name, sparse):
    nodes = 200_000
    ring = np.stack([np.arange(nodes), np.roll(np.arange(nodes), 1)])
    x = sp.eye_array(8, format="csr")[np.arange(nodes) % 8] if sparse else np.ones((nodes, 8))
    graph = PreparedGraph.of(make_graph("ring", x, np.arange(nodes) % 2, ring))
    model = MODELS[name].factory(8, 2)

    def step():
        batch = neighbour_batch(graph, np.arange(0, 800, 100), (2, 2)[: model.depth], rng())
        model.loss(batch, batch.seeds, batch.seeds % 2).backward()

    step()
    with torch.profiler.profile(profile_memory=True) as profile:
        step()
    tracemalloc.start()
    step()
    _, by_numpy = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert max(by_numpy, *(event.cpu_memory_usage for event in profile.events())) < nodes


def test_numba_is_not_imported_until_it_is_needed():
    code = "import sys, nodebench.orchestrator.training.runner; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code], check=False).returncode == 0
