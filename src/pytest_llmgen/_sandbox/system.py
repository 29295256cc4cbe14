"""System calls as they were before any conftest ran. gevent replaces them with ones that need its loop."""

import os
import select as _select
import sys

close, waitpid, select = os.close, os.waitpid, _select.select
if sys.platform != "win32":
    fork = os.fork
