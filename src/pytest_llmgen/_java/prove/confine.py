"""Becomes a JVM that the kernel confines: `python -m ...confine LIMITS COMMAND...`.

Landlock binds only threads that start later, so it must come before the JVM does.
"""

import json
import os
import sys
from pathlib import Path

from pytest_llmgen._sandbox import kernel


def main() -> None:
    assert sys.platform != "win32"
    import resource

    limits, command = json.loads(sys.argv[1]), sys.argv[2:]
    for kind, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_FSIZE, kernel.MAX_FILE_BYTES)):
        ceiling = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (most if ceiling == resource.RLIM_INFINITY else min(most, ceiling), ceiling))
    kernel.restrict(map(Path, [os.devnull, *limits["writable"]]), network=limits["network"])
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
