"""What a test can ask of the world outside itself."""

from dataclasses import dataclass
from enum import Enum


class Kind(Enum):
    """People read the value, with the consult's name filled in."""

    WORKING_FOLDER = "the working folder"
    TEMP_FOLDER = "the shared temporary folder"
    FILE = "{}, outside its temporary folder"
    PRIVATE_FILE = "{}, which is private to this working copy"
    VARIABLE = "the environment variable {}"
    ENVIRONMENT = "the whole environment"
    MACHINE = "{}()"
    DRAW = "a draw from {}()"
    CLOCK = "the clock or a random draw"


@dataclass(frozen=True)
class Consult:
    kind: Kind
    name: str = ""
    firm: bool = True
    """The outcome may well depend on it. Otherwise it is the kind of look that libraries take in passing."""
    answer: str = ""
    """For a variable: "unset", "set" or "required". For a file: "read", where its real contents were."""
    path: str = ""
    """For a file: where it really is."""
    is_private: bool = False
    """The answer came from a private file."""
    patch_at: str = ""
    """For a function: the dotted name under which the asking code finds it."""

    def __str__(self) -> str:
        return self.kind.value.format(self.name)


HOME_VARIABLES = ("HOME", "USERPROFILE")
PERSONAL_VARIABLES = frozenset(
    {"CI", "GITHUB_ACTIONS", "GITLAB_CI", "USER", "USERNAME", "LOGNAME", "HOSTNAME", "PWD", "SHELL", "TERM"}
)
"""These differ between any two machines, whether or not someone has configured the project."""

MACHINE_FUNCTIONS: dict[str, str | None] = {
    "getpass.getuser": "lambda: 'alice'",
    "os.getlogin": "lambda: 'alice'",
    "os.getuid": "lambda: 1000",
    "os.geteuid": "lambda: 1000",
    "os.getgid": "lambda: 1000",
    "os.getegid": "lambda: 1000",
    "os.cpu_count": "lambda: 4",
    "os.process_cpu_count": "lambda: 4",
    "multiprocessing.cpu_count": "lambda: 4",
    "socket.gethostname": "lambda: 'build-host'",
    "platform.node": "lambda: 'build-host'",
    "shutil.which": "lambda *_, **__: None",
    "shutil.get_terminal_size": "lambda *_, **__: os.terminal_size((80, 24))",
    "os.get_terminal_size": "lambda *_: os.terminal_size((80, 24))",
    **dict.fromkeys(
        (
            *("os.getgroups", "os.uname", "os.sched_getaffinity", "os.sysconf", "os.getloadavg"),
            *("os.umask", "os.statvfs", "shutil.disk_usage", "socket.getfqdn", "uuid.getnode"),
            *("pwd.getpwuid", "pwd.getpwnam", "pwd.getpwall", "grp.getgrgid", "grp.getgrnam"),
            *("platform.machine", "platform.processor", "platform.platform", "platform.release"),
            *("platform.version", "platform.uname", "platform.architecture", "platform.libc_ver"),
            *("locale.getlocale", "locale.getdefaultlocale", "locale.getpreferredencoding"),
        )
    ),
}
"""Functions whose answer belongs to one machine, each with what a test can put in its place."""

DRAW_FUNCTIONS: dict[str, str | None] = {
    "random.random": "lambda: 0.5",
    "random.uniform": "lambda low, high: (low + high) / 2",
    "random.randint": "lambda low, high: (low + high) // 2",
    "random.randrange": "lambda *bounds: range(*bounds)[0]",
    "random.choice": "lambda options: options[0]",
}
