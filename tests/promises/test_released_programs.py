import subprocess
import sys
from pathlib import Path

import pytest
from helpers import clean_environment


@pytest.mark.parametrize("release", ["91b29fe", "7e61001", "9a88eb5"])
def test_a_program_written_against_a_release_still_works(release):
    program = Path(__file__).parent / f"program_{release}.py"
    result = subprocess.run(
        [sys.executable, program], env=clean_environment(), capture_output=True, text=True
    )
    assert result.stdout.endswith("the released program ran to its end\n"), result.stderr
