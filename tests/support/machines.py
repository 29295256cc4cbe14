"""Runs pytest with a socket worker for each checkout, every process in a network namespace of its own.

    unshare --map-root-user --net python machines.py CHECKOUT... -- PYTEST_COMMAND...

The namespaces are joined only to each other, by veth pairs, and end with this script.
"""

import contextlib
import subprocess
import sys

UNSHARE = ("unshare", "--map-root-user", "--net")
PORT = 8888


def refusal():
    """Why this machine allows no namespaces, or None if it does."""
    pair = ("ip", "link", "add", "name", "near", "type", "veth", "peer", "name", "far")
    done = subprocess.run([*UNSHARE, *pair], capture_output=True, text=True)
    return f"exit code {done.returncode}, {done.stderr.strip()}" if done.returncode else None


def command(checkouts, pytest_command):
    return (*UNSHARE, sys.executable, "-P", __file__, *map(str, checkouts), "--", *pytest_command)


@contextlib.contextmanager
def _worker(number, checkout):
    address = f"10.0.{number}.2"
    script = (
        f"echo; read linked; ip link set lo up; ip address add {address}/24 dev far; ip link set far up; "
        f'exec "$0" -u -P -m execnet.script.socketserver {address}:{PORT}'
    )
    with subprocess.Popen(
        ["unshare", "--net", "sh", "-ec", script, sys.executable],
        cwd=checkout,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            server.stdout.readline()
            for step in (
                f"link add name near{number} type veth peer name far netns {server.pid}",
                f"address add 10.0.{number}.1/24 dev near{number}",
                f"link set near{number} up",
            ):
                subprocess.run(["ip", *step.split()], check=True)
            print(file=server.stdin, flush=True)
            assert "Accept loop" in server.stdout.readline()
            yield f"--tx=socket={address}:{PORT}//chdir={checkout}"
        finally:
            server.kill()


if __name__ == "__main__":
    split = sys.argv.index("--")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(_worker(*each)) for each in enumerate(sys.argv[1:split])]
        spread = ["--dist=load", *workers] if workers else []
        code = subprocess.run([*sys.argv[split + 1 :], *spread]).returncode
    sys.exit(code)
