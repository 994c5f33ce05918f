import json

from helpers import ROOT

from nodebench.docs.page_tables import tables_in
from nodebench.docs.timing_tables import NOT_MEASURED, timing_tables


def test_a_table_has_the_saved_times_with_their_geometric_means(tmp_path):
    cells = [("b", "y", 20), ("b", "x", 80), ("a", "y", 2), ("a", "x", 8)]
    rows = [{"model": m, "graph": g, "eager": slow, "accelerated": 2} for m, g, slow in cells]
    timings = {"hardware": "a CPU", "versions": {"torch": "2"}, "rows": rows}
    (tmp_path / "speed.json").write_text(json.dumps(timings))
    tables = timing_tables(tmp_path)
    assert tables["timing-speed"].splitlines()[2:] == [
        "| b | 20 / 2.0 | 80 / 2.0 | 20.0× | 10.0× |",
        "| a | 2.0 / 2.0 | 8.0 / 2.0 | 2.0× | 1.0× |",
        "| all |  |  | **6.3×** | 1.0× |",
    ]
    assert "| a CPU | torch 2 | `speed` |" in tables["timing-machines"]
    assert tables["timing-dense"] == NOT_MEASURED


def test_the_pages_show_the_saved_timings():
    pages = [ROOT / "docs/performance.md", ROOT / "benchmarks/timings/README.md"]
    assert tables_in("".join(page.read_text() for page in pages)) == timing_tables(), "run make figures"
