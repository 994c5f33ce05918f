import ast
import linecache
import pickle
import subprocess
import sys
from pathlib import Path

import torch
from helpers import TINY, clean_environment, records, run_here, suite
from notebook_cells import CELL, PLUGIN, missing_with
from plugin_files import with_helper

from nodebench.models.code.revision import content_hash
from nodebench.models.code.shipping import code_of
from nodebench.models.registry import ModelSpec
from nodebench.orchestrator import plan
from nodebench.results import load


def notebook(cell):
    """Runs a cell as IPython does: statement by statement, with its source in linecache."""
    name = f"<cell {hash(cell)}>"
    linecache.cache[name] = (len(cell), None, cell.splitlines(keepends=True), name)
    namespace = {"__name__": "__main__"}
    for statement in ast.parse(cell).body:
        exec(compile(ast.Module([statement], []), name, "exec"), namespace)
    return namespace["Net"]


def revision(cell):
    return code_of(ModelSpec("net", notebook(cell))).revision


def test_adding_or_editing_a_plugin_trains_its_runs_alone():
    run_here()
    run_here(flags={"plugins": [with_helper("a", 1)]})
    assert [record["model"] for record in records("out")].count("gcn") == 2 and len(records("out")) == 4
    run_here()
    assert set((first := load("out").runs)["label"]) == {"gcn", "mine"}
    run_here(flags={"plugins": [with_helper("a", 2)]})
    assert len(records("out")) == 6 and len(set(load("out").runs["key"]) & set(first["key"])) == 2
    assert plan(suite(), out="out", plugins=[with_helper("moved", 2)]).missing == 0


def test_an_old_version_stays_out_of_the_table_when_the_plugin_is_not_given():
    datasets = [TINY, TINY | {"label": "other", "phi": 0}]
    run_here(datasets=datasets, flags={"plugins": [with_helper("a", 1)]})
    run_here(datasets=datasets, flags={"plugins": [with_helper("a", 2)], "datasets": ["other"]})
    assert set(run_here(datasets=datasets).runs.query("model == 'mine'")["dataset"]) == {"other"}


def test_each_edit_that_can_matter_gives_a_new_revision():
    edits = [(str(number), "99") for number in (4, 11, 12, 13, 14, 15, 16, 17)]
    edits += [("torch.relu", "torch.tanh"), ("x.relu()", "x.tanh()"), (") * len", ") + len"), ('"c"', '"d"')]
    assert len({revision(CELL), *(revision(CELL.replace(*edit)) for edit in edits)}) == 1 + len(edits)


def test_comments_docstrings_and_layout_do_not():
    edits = [
        ("\nWIDTH", "\n\nunused = 1  # a note\nWIDTH"),
        (
            "    return x.relu() if WIDTH else x",
            '    """Acts."""\n    return (\n x.relu()\n if WIDTH\n else x)',
        ),
        ("    _private", '    """A net."""\n    _private'),
    ]
    assert {revision(CELL.replace(*edit)) for edit in edits} == {revision(CELL)}


def test_a_scripts_class_keeps_its_revision_across_processes_and_after_use_and_travels():
    script = """
from nodebench.models.code.revision import content_hash
from nodebench.models.code.shipping import code_of; from nodebench.models.registry import ModelSpec
before = code_of(ModelSpec("net", Net)).revision
Net(2, 2)
open("pickled", "wb").write((code := code_of(ModelSpec("net", Net))).pickled)
print(before, code.revision)
"""
    Path("script.py").write_text(CELL + script)
    outputs = [
        subprocess.check_output([sys.executable, "script.py"], env=clean_environment(PYTHONHASHSEED=n))
        for n in (1, 2)
    ]
    assert len(set(b" ".join(outputs).split())) == 1
    assert pickle.loads(Path("pickled").read_bytes())(2, 3)(
        torch.ones(2, 2), torch.tensor([[0], [1]])
    ).shape == (2, 3)


def test_a_notebook_class_with_an_attribute_named_classes_runs():
    assert run_here(models=[notebook(CELL)]).runs["status"].tolist() == ["ok", "ok"]


def test_a_plugin_files_comments_do_not_count_and_its_code_does():
    missing_with(PLUGIN)
    run_here(plugins=["mine.py"], models=["mine"])
    tidied = PLUGIN.replace("WIDTH = 4", "# why\nWIDTH = (\n4)").replace(
        "    _private", "    'A net.'\n    _private"
    )
    assert missing_with(f'"""About."""{tidied}') == 0
    assert missing_with(PLUGIN.replace("15", "16")) == 2


def test_a_cached_helper_counts_by_its_code():
    def revision(width):
        scope = {"__name__": "__main__"}
        exec(
            f"import functools\n@functools.cache\ndef width(): return {width}\ndef make(): return width()",
            scope,
        )
        return content_hash(scope["make"])[0]

    assert revision(16) == revision(16) != revision(64)


def test_a_function_whose_file_was_edited_since_does_not_count_by_the_new_text():
    def compiled(text):
        Path("script.py").write_text(text)
        exec(compile(text, "script.py", "exec"), scope := {"__name__": "__main__"})
        return scope["act"]

    old = compiled("def act(x): return x + x")
    new = compiled("def act(x): return x ** x")
    assert content_hash(old)[0] != content_hash(new)[0]


def test_two_functions_on_one_line_are_two():
    first, second = notebook("Net = [lambda x: x + x, lambda x: x * x]")
    assert content_hash(first)[0] != content_hash(second)[0]


def test_a_function_has_one_hash_on_every_python():
    """It was taken on Python 3.11, 3.12 and 3.13."""
    text = (
        "import math\nK = 2\nclass Net:\n    def f(self, x):\n        self.y = [math.sin(K * i) for i in x]"
    )
    assert content_hash(notebook(text))[0][:16] == "8e567460d3c662c8"
