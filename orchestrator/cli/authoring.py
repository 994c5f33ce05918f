"""`nodebench init`: a small working study to start from."""

import json
from pathlib import Path

from nodebench.datasets.builtin.csbm import CSBM
from nodebench.errors import InputError
from nodebench.orchestrator.config.suite import json_schema
from nodebench.results.store.files import write_file, writing

STARTER = Path(__file__).parent / "starter"


def write_starter(folder: Path) -> list[str]:
    graph = CSBM(nodes=300, features=8, epsilon=1.0).generate()
    nodes = [",".join(["id", "label", *(f"f{column}" for column in range(graph.num_features))])]
    for node, (label, row) in enumerate(zip(graph.labels, graph.features, strict=True)):
        nodes.append(",".join([f"n{node}", ("red", "blue")[label], *(f"{value:.3f}" for value in row)]))
    files = {name: (STARTER / name).read_text() for name in ("study.yaml", "my_model.py")} | {
        "graph/nodes.csv": "\n".join([*nodes, ""]),
        "graph/edges.csv": "source,target\n" + "".join(f"n{u},n{v}\n" for u, v in graph.edges.T),
        "suite.schema.json": json.dumps(json_schema(), indent=1) + "\n",
    }
    with writing(folder):
        if taken := [name for name in files if (folder / name).exists()]:
            raise InputError(f"{folder / taken[0]} exists already. Nothing was written; name another folder.")
        for name, text in files.items():
            write_file(folder / name, text.encode())
    return list(files)
