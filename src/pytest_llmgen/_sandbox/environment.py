"""The environment of a worker: the user's, without credentials, and varied on purpose."""

import zoneinfo
from pathlib import Path

from pytest_llmgen._core.secrets.credentials import harmless_part
from pytest_llmgen._sandbox.protocol import Launch

# These would make a worker measure coverage, or take itself for a part of the user's session.
_SESSION_PREFIXES = ("COV_CORE_", "COVERAGE_PROCESS_", "PYTEST_XDIST_", "PYTEST_CURRENT_TEST")
# Web frameworks refuse to start without a signing key, and any value serves their tests.
_SIGNING_KEYS = ("SECRET_KEY", "DJANGO_SECRET_KEY", "FLASK_SECRET_KEY")
_STAND_IN_KEY = "a-stand-in-for-the-signing-key-that-only-trials-ever-see"

NO_FORK = "LLMGEN_NO_FORK"

FRESH_CLONE = 3
"""The variation that is a colleague's: no private data files, another user, and `CI` the other way."""

# Offsets that are far from UTC and no whole hours, each with a spelling that needs no zone database.
_ZONES = (("Pacific/Chatham", "AAA-12:45"), ("Pacific/Marquesas", "BBB9:30"), ("Asia/Kathmandu", "CCC-5:45"))


def without_credentials(launch: Launch) -> dict[str, str]:
    kept = {}
    for name, value in launch.environment.items():
        if name in launch.keep_env:
            kept[name] = value
        elif name in _SIGNING_KEYS:
            kept[name] = _STAND_IN_KEY
        elif (harmless := harmless_part(name, value)) is not None:
            kept[name] = harmless
    return kept


def stand_ins(launch: Launch, variation: int) -> dict[str, str]:
    """For the credentials that a conftest reads. They differ between workers, so no test records one."""
    removed = launch.environment.keys() - without_credentials(launch).keys()
    return dict.fromkeys(removed, f"{'abcd'[variation % 4] * 8}-stand-in-{variation}" + "x" * variation)


def worker_environment(launch: Launch, variation: int, scratch: Path, number: int) -> dict[str, str]:
    """`number` differs among the workers that are alive at one time."""
    environment = {
        name: value
        for name, value in without_credentials(launch).items()
        if not name.startswith(_SESSION_PREFIXES)
    }
    environment |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch))
    environment |= {
        "LLMGEN_TRIAL": "1",
        "PYTHONHASHSEED": str(variation),
        "HYPOTHESIS_STORAGE_DIRECTORY": str(scratch / "pytest-hypothesis"),
    }
    # Pools of native threads don't survive a fork, and the workers already fill the cores.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        environment.setdefault(name, "1")
    if launch.allow.network or launch.allow.write:
        # pytest-django appends this to the names of test databases, so workers don't share one.
        # Under xdist, each of its workers has a pool of its own.
        owner = launch.environment.get("PYTEST_XDIST_WORKER")
        environment["TOX_PARALLEL_ENV"] = f"llmgen{owner}_{number}" if owner else f"llmgen{number}"
    if variation:
        zone, offset = _ZONES[(variation - 1) % len(_ZONES)]
        known = any(Path(folder, zone).exists() for folder in zoneinfo.TZPATH)
        environment |= {"TZ": zone if known else offset, "LC_ALL": "C"}
    if variation == FRESH_CLONE:
        others = dict.fromkeys(("USER", "LOGNAME", "USERNAME"), "colleague")
        if "CI" not in launch.keep_env and environment.pop("CI", None) is None:
            others["CI"] = "true"
        environment |= {name: value for name, value in others.items() if name not in launch.keep_env}
    return environment


def scratch_folder(worker_folder: Path, variation: int) -> Path:
    return worker_folder / (f"varied-{variation}/temp" if variation else "tmp")


def clock_shift(variation: int) -> float:
    """Seconds ahead: another year, month, weekday and time of day."""
    return variation * (((409 * 24 + 7) * 60 + 23) * 60 + 11.0)
