import pickle
import subprocess
import sys
from pathlib import Path

from plugin_files import with_helper

from nodebench.models.code import discovery as plugins
from nodebench.models.code.shipping import code_of


def test_a_plugin_runs_where_its_files_have_never_been():
    ((spec,),) = plugins.load_plugins([Path(with_helper("a", 3))])
    Path("code").write_bytes(pickle.dumps(code_of(spec)))
    Path("a").rename("elsewhere")
    code = (
        "import pickle, torch; from nodebench.models.code.shipping import imported;"
        "context = imported(pickle.load(open('code', 'rb'))); model = context.__enter__().factory(1, 1);"
        "x = torch.ones(2, 1); print(round((model(x, torch.tensor([[0], [1]]))[1] / model.conv.lin(x)[0]).item()))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "3\n"
