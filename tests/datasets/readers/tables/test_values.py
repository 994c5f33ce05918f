from ring_files import read


def test_a_round_id_as_r_writes_it_is_the_same_node():
    graph, _ = read({"labels.csv": "id,label\n7,a\n100000,b\n", "edges.csv": "from,to\n7,1e+05\n7,100000\n"})
    assert (graph.num_nodes, graph.num_edges) == (2, 1)
