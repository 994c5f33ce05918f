from pathlib import Path

import pytest
from helpers import run_here

LOGGING = """
import torch
from nodebench.models import register

@register("logging")
class Logging(torch.nn.Module):
    def __init__(self, in_channels, out_channels, hidden=4):
        super().__init__()
        self.hidden = hidden
        self.layers = torch.nn.Sequential(torch.nn.Linear(in_channels, hidden), torch.nn.Linear(hidden, out_channels))

    def forward(self, x):
        return {"logits": self.layers(x), "Width": torch.tensor(1.0 * self.hidden), "accuracy": torch.tensor(7.0)}
"""


@pytest.fixture
def keys():
    Path("m.py").write_text(LOGGING)
    return {"plugins": ["m.py"], "models": ["gcn", {"name": "logging", "hidden": [4, 8]}]}


def test_a_logged_value_has_a_column_and_is_never_ranked(keys):
    result = run_here(**keys, table={"metrics": ["accuracy", "Width"]})
    assert result.runs.groupby("hidden")["logged_Width"].mean().to_dict() == {4: 4, 8: 8}
    table = result.main_tables[0]
    assert table.header[1:] == ["cSBM: accuracy", "cSBM: logged Width"]
    assert [(row[2].text, row[2].bold) for row in table.rows] == [
        ("–", False),
        ("4.0000 ± 0.0000", False),
        ("8.0000 ± 0.0000", False),
    ]
    assert all(row[1].value <= 1 for row in table.rows)  # the metric, and not the logged value of its name


def test_figures_show_a_logged_value_and_its_course(keys):
    figures = [{"kind": "axis", "x": "hidden", "metric": "Width"}, {"kind": "curves", "metric": "Width"}]
    result = run_here(**keys, save=["curves"], figures=figures)
    by_hidden, course = (result.figures[name].axes[0] for name in ("by-hidden", "curves"))
    assert by_hidden.get_ylabel() == course.get_ylabel() == "Logged Width"
    assert list(by_hidden.lines[0].get_ydata()) == [4, 8]
    assert [set(line.get_ydata()) for line in course.lines] == [{4}, {8}]
