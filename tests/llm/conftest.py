import subprocess
import sys
from importlib.util import find_spec

import pytest
from support import checkpoints


@pytest.fixture(scope="session")
def random_checkpoints(tmp_path_factory):
    if not (find_spec("torch") and find_spec("transformers")):
        pytest.skip("needs transformers, which the rag and eval extras bring")
    folder = tmp_path_factory.mktemp("checkpoints")
    subprocess.run([sys.executable, checkpoints.__file__, folder], check=True)
    return folder
