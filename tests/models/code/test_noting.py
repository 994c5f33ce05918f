"""What a user's code is seen to read, here and on a machine that has none of its files."""

import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from nodebench.errors import InputError
from nodebench.models.code.discovery import code_at, load_plugins
from nodebench.models.code.file_watch import files_read
from nodebench.models.code.files import Files
from nodebench.models.code.noting import noting_files
from nodebench.models.code.shipping import imported

IMPORTS = """
import functools, glob, importlib, importlib.util, json, os, runpy, sqlite3, tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import numpy as np, pandas as pd, pyarrow.parquet as pq, torch
HERE = Path(__file__).parent
"""


def write(value, home="project"):
    """The number, in each format."""
    data = Path(home, "data")
    (data / "parts").mkdir(parents=True, exist_ok=True)
    (data / "k.json").write_text(str(value))
    np.save(data / "k.npy", [value])
    np.array([value]).tofile(data / "k.bin")
    torch.save(torch.tensor(value), data / "k.pt")
    for name in ("k.parquet", "parts/0.parquet"):
        pd.DataFrame({"k": [value]}).to_parquet(data / name)
    Path(home, "late.py").write_text(f"K = {value} {'#' * value}")


def loaded(body, top="", plugin="project/mine.py"):
    Path(plugin).parent.mkdir(exist_ok=True)
    Path(plugin).write_text(f"{IMPORTS}{top}\ndef read():\n    {body}\n")
    files = Files(Path("project"))
    with files.in_use():
        load_plugins([Path(plugin)])
    return files, code_at("mine.read")


def called(files, code):
    with files.in_use(), noting_files() as read, imported(code) as spec:
        value = spec.factory()
    return value, read


READERS = {
    "open": "json.load(open('data/k.json'))",
    "beside the plugin": "int((HERE / 'data/k.json').read_text())",
    "resolved": "int((Path(__file__).resolve().parent / 'data/k.json').read_text())",
    "abspath": "int(open(os.path.abspath('data/k.json')).read())",
    "np.load": "np.load('data/k.npy', mmap_mode='r')[0]",
    "np.memmap": "np.memmap(HERE / 'data/k.bin', int, 'r')[0]",
    "np.loadtxt": "np.loadtxt('data/k.json')",
    "torch.load": "torch.load(HERE / 'data/k.pt')",
    "torch.from_file": "torch.from_file(str(HERE / 'data/k.bin'), size=1, dtype=torch.long)",
    "pandas": "pd.read_parquet('data/k.parquet').k[0]",
    "pyarrow": "pq.read_table(str(HERE / 'data/k.parquet'))['k'][0].as_py()",
    "pyarrow's folder": "pd.read_parquet('data/parts').k[0]",
    "glob": "int(open(glob.glob('data/*.json')[0]).read())",
    "a thread": "ThreadPoolExecutor().submit(np.load, 'data/k.npy').result()[0]",
    "a late module": "importlib.import_module('la' + 'te').K",
    "a script": "runpy.run_path('late.py')['K']",
    "a module by its path": "(s := importlib.util.spec_from_file_location('m', HERE / 'late.py')).loader"
    ".exec_module(m := importlib.util.module_from_spec(s)) or m.K",
}


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
def test_a_file_that_is_read_is_noted_and_travels(reader):
    write(3)
    files, code = loaded(f"return {reader}")
    value, read = called(files, code)
    assert value == 3 and not files.changed(read)
    assert not any(name.startswith(("/", "../")) for name in read)
    packed = pickle.loads(pickle.dumps(files.packed()))
    write(4)
    assert files.changed(read)
    shutil.rmtree("project")
    assert called(packed, code) == (3, read) and not packed.changed(read)


def test_safetensors_which_reads_in_rust():
    safetensors = pytest.importorskip("safetensors.torch")
    write(3)
    safetensors.save_file({"k": torch.tensor(3)}, "project/k.safetensors")
    files, code = loaded("return load_file('k.safetensors')['k']", "from safetensors.torch import load_file")
    assert files.paths(called(files, code)[1]).keys() == {"k.safetensors"}


@pytest.mark.parametrize(
    "look", ["os.path.exists('new.json')", "(HERE / 'new.json').is_file()", "len(glob.glob('*.json'))"]
)
def test_a_file_that_did_not_exist_counts_once_it_does(look):
    files, code = loaded(f"return {look}")
    _, read = called(files, code)
    assert not files.changed(read)
    Path("project/new.json").write_text("")
    assert files.changed(read)


@pytest.mark.parametrize(
    "output",
    [
        "os.makedirs('logs/a', exist_ok=True); open('logs/a/log.txt', 'a').write('x')",
        "os.path.exists('best.pt') and os.remove('best.pt'); torch.save(torch.rand(1), 'best.pt'); torch.load('best.pt')",
        "pq.write_table(pq.read_table('data/k.parquet'), 'out.parquet'); pq.read_table('out.parquet')",
        "np.save(folder := tempfile.mkdtemp(dir='.') + '/a.npy', 1); np.load(folder)",
        "open('data/run-%d' % len(os.listdir('data')), 'w').close()",
        "import torch_geometric.nn as nn; type('Own', (nn.GCNConv,), {})(2, 2); import xml.dom.minidom",
    ],
)
def test_outputs_and_libraries_are_no_inputs(output):
    write(3)
    files, code = loaded(output)
    for _ in range(2):
        assert called(files, code)[1].keys() <= {"data/k.parquet", "./."}


@pytest.mark.parametrize("keeper", ["the plugin", "a module on the path", "an installed library"])
def test_a_file_that_is_read_once_and_kept_counts_for_every_run(keeper, monkeypatch):
    write(3)
    text = "import functools\n@functools.cache\ndef once(): return int(open('data/k.json').read())"
    folder = Path("site-packages" if "installed" in keeper else "src")
    folder.mkdir()
    (folder / "keeping.py").write_text(text)
    monkeypatch.syspath_prepend(folder.resolve())
    files, code = loaded(
        "return K", (text if keeper == "the plugin" else "from keeping import once") + "\nK = once()"
    )
    assert ["data/k.json" in called(files, code)[1] for _ in range(2)] == [True, True]
    sys.modules.pop("keeping", None)


def test_a_module_on_pythons_path_is_part_of_the_code(monkeypatch):
    Path("src").mkdir()
    monkeypatch.syspath_prepend(Path("src").resolve())
    revisions = set()
    for value in (1, 2):
        Path("src/shared.py").write_text(f"K = {value}")
        files, code = loaded("return shared.K", "import shared")
        assert called(files, code)[0] == value
        revisions.add(code.revision)
    assert len(revisions) == 2


def test_a_copy_of_the_plugin_that_reads_beside_itself_is_other_code():
    write(3)
    write(4, "project/copy")
    body = f"return {READERS['beside the plugin']}"
    _, read = called(*loaded(body))
    assert loaded(body, plugin="project/copy/mine.py")[0].changed(read)


@pytest.mark.parametrize("reader", ["open", "a late module", "glob"])
def test_what_another_machine_lacked_is_packed_from_then_on(reader):
    write(3)
    files, code = loaded(f"assert {READERS[reader]} == 3")
    for _ in range(3):
        packed = pickle.loads(pickle.dumps(files.packed()))
        Path("project").rename("away")
        with noting_files() as read:
            try:
                called(packed, code)
                failed = False
            except (OSError, ImportError, IndexError):
                failed = True
        Path("away").rename("project")
        assert bool(files.changed(read)) == failed
    assert not failed


def test_any_reader_can_be_watched_and_nothing_stays_wrapped():
    write(3)
    before = open
    with files_read() as paths:
        pd.read_parquet("project/data/k.parquet")
    assert Path("project/data/k.parquet").resolve() in paths and open is before


def test_a_cache_that_code_writes_on_another_machine_is_no_input_there():
    files, code = loaded("open('made').read() if os.path.exists('made') else open('made', 'w').close()")
    packed = files.packed()
    shutil.rmtree("project")
    with packed.in_use():
        assert [called(packed, code)[1] for _ in range(2)] == [{}, {}]


def test_a_run_never_loads_the_checkpoint_of_a_run_beside_it():
    files, code = loaded("torch.save(1, 'best.pt'); yield; yield torch.load('best.pt')")
    with files.in_use(), imported(code) as spec:
        assert list(spec.factory()) == [None, 1]
        next(first := spec.factory())
        with imported(code) as other:
            assert list(other.factory()) == [None, 1]
        with pytest.raises(InputError, match="another run has written best.pt"):
            next(first)
