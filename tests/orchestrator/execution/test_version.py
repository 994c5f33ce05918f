import shutil
import tomllib

from helpers import ROOT

from nodebench.orchestrator.execution.version import fingerprint


def test_a_wheels_files_have_the_checkouts_fingerprint_until_one_is_edited(tmp_path):
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    for package in packages:
        folder = package.split(".")[1:]
        (target := tmp_path.joinpath("wheel", *folder)).mkdir(parents=True, exist_ok=True)
        for module in ROOT.joinpath(*folder).glob("*.py"):
            shutil.copy(module, target)
    edited = shutil.copytree(tmp_path / "wheel", tmp_path / "edited")
    (edited / "models/zoo/gcn.py").write_text("")
    assert fingerprint(tmp_path / "wheel") == fingerprint() != fingerprint(edited)
