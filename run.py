"""Set up everything that the course needs, in .venv, and then run it.

    python run.py                  open the first notebook (your copy goes in marl-course/)
    python run.py test [ARGS]      run the tests, lessons and solutions; ARGS go to pytest
    python run.py lint             run ruff and mypy
    python run.py add EXTRA...     install zoo, sb3 or rllib (lessons 17 to 19), or deep (from 23)
    python run.py repair           install everything again
    python run.py COMMAND [ARGS]   any marl-teach command: start, doctor, grade, build...

Set MARL_TEACH_VENV to keep the environment somewhere else.
"""

# This file uses only the standard library, and only syntax that every Python can read, so that an
# old one gets a plain message and not a SyntaxError.

import contextlib
import glob
import hashlib
import json
import os
import signal
import subprocess
import sys

ROOT = os.path.dirname(os.path.abspath(__file__))
VENV = os.environ.get("MARL_TEACH_VENV") or os.path.join(ROOT, ".venv")
VENV = os.path.abspath(os.path.expanduser(VENV))
BIN = os.path.join(VENV, "Scripts" if os.name == "nt" else "bin")
PYTHON = os.path.join(BIN, "python.exe" if os.name == "nt" else "python")
STAMP = os.path.join(VENV, "marl_teach_install.json")
EXTRAS = ["deep", "zoo", "sb3", "rllib"]
WITH_PYTORCH = ["deep", "sb3", "rllib", "test"]
CPU_BUILDS = "https://download.pytorch.org/whl/cpu"
RECIPE = ["pyproject.toml", "requirements.txt", "constraints.txt"]
# PettingZoo refuses 3.15. The first is preferred: on 3.14, the zoo extra needs a compiler.
VERSIONS = [(3, 13), (3, 14), (3, 12), (3, 11)]


def call(*args, **options):
    # type: (str, str) -> int
    """Run the environment's Python."""
    environment = dict(os.environ, VIRTUAL_ENV=VENV)
    if args[2:3] == ("start",):  # the course goes beside this file, wherever it was run from
        environment.setdefault("MARL_TEACH_COURSE", os.path.join(ROOT, "marl-course"))
    environment["PATH"] = BIN + os.pathsep + environment.get("PATH", "")
    command = [PYTHON] + list(args)
    return wait(subprocess.Popen(command, cwd=options.get("cwd", ROOT), env=environment))


def wait(process):
    # type: (subprocess.Popen) -> int
    """Wait for a process even through Ctrl+C, which it gets too."""
    before = signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    try:
        while True:
            with contextlib.suppress(KeyboardInterrupt):
                return process.wait()
    finally:
        signal.signal(signal.SIGTERM, before)


def recipe():
    # type: () -> str
    """A digest that changes when the requirements do, or when the folder is moved."""
    digest = hashlib.sha256(json.dumps([ROOT, VENV]).encode())
    for name in RECIPE:
        with open(os.path.join(ROOT, name), "rb") as file:
            digest.update(file.read())
    return digest.hexdigest()


def read_stamp():
    # type: () -> dict
    try:
        with open(STAMP, "rb") as file:
            return dict(json.loads(file.read().decode("utf-8")))
    except (IOError, ValueError, TypeError):
        return {"interrupted": os.path.exists(STAMP)}


def write_stamp(stamp):
    # type: (dict) -> None
    with open(STAMP, "wb") as file:
        file.write(json.dumps(stamp).encode("utf-8"))


def is_one_of(versions, python):
    # type: (list, list) -> bool
    """Whether the command `python` starts one of these versions of Python."""
    return succeeds(
        python + ["-c", "import sys; sys.exit(sys.version_info[:2] not in %r)" % versions]
    )


def succeeds(command):
    # type: (list) -> bool
    with open(os.devnull, "r+b") as nothing:
        try:
            return not subprocess.call(command, stdin=nothing, stdout=nothing, stderr=nothing)
        except OSError:
            return False


def supported_python():
    # type: () -> list
    """The command that starts a supported Python on this machine. `py` is Windows' launcher."""
    commands = []
    for version in VERSIONS:
        commands += [["python%d.%d" % version], ["py", "-%d.%d" % version]]
    for command in commands + [["python3"], ["python"], [PYTHON]]:
        if sys.version_info[0] > 2 and is_one_of(VERSIONS, command):
            return command
    sys.exit(
        "marl_teach needs Python 3.11, 3.12, 3.13 or 3.14, and this is %d.%d. Install 3.13 from "
        "https://www.python.org/downloads/ and run the same command again. You can keep the "
        "Python that you have." % sys.version_info[:2]
    )


def packages():
    # type: () -> list
    """The folder that pip keeps for each installed package, as in .../numpy-2.4.6.dist-info."""
    library = ["Lib"] if os.name == "nt" else ["lib", "python*"]
    pattern = os.path.join(glob.escape(VENV), *(library + ["site-packages", "*.dist-info"]))
    return sorted(glob.glob(pattern))


def can_be_kept():
    # type: () -> bool
    """Whether the environment is this Python's, and pip can cleanly replace any package in it."""
    names = [os.path.basename(folder).split("-")[0].lower() for folder in packages()]
    return (
        is_one_of([sys.version_info[:2]], [PYTHON])
        and succeeds([PYTHON, "-m", "pip", "--version"])
        and len(set(names)) == len(names)
        and all(os.path.exists(os.path.join(folder, "RECORD")) for folder in packages())
    )


def requirements(groups):
    # type: (list) -> list
    """pip's arguments for all that is wanted. In one command, no pin can undo another."""
    with open(os.path.join(ROOT, "requirements.txt"), "rb") as file:
        pins = [line for line in file.read().decode("utf-8").splitlines() if line[:1].isalnum()]
    if "rllib" in groups:  # Ray pins a version of its own
        pins = [pin for pin in pins if not pin.startswith("gymnasium==")]
    source = cpu_pytorch() if set(groups) & set(WITH_PYTORCH) else []
    kit = ".[" + ",".join(groups) + "]" if groups else "."
    return source + pins + ["-c", "constraints.txt", "-e", kit]


def cpu_pytorch():
    # type: () -> list
    """pip's arguments for PyTorch without its several GB of GPU libraries.

    Those come only on Linux. Where pip has been given a source of its own, that one is respected.
    """
    settings = subprocess.run([PYTHON, "-m", "pip", "config", "list"], capture_output=True).stdout
    own_source = any(word in settings for word in (b"index", b"find-links"))
    if sys.platform != "linux" or own_source:
        return []
    return ["--extra-index-url", CPU_BUILDS]  # pip takes "2.13.0+cpu" in preference to "2.13.0"


def install(wanted, repair=False):
    # type: (list, bool) -> None
    """Make sure that the package and these optional groups are installed, one run at a time."""
    import sqlite3  # the standard library's one portable lock, and it goes when its holder dies

    os.makedirs(os.path.dirname(VENV), exist_ok=True)
    with contextlib.closing(sqlite3.connect(VENV + ".lock", timeout=1)) as lock:
        waited = False
        while True:
            try:
                lock.execute("BEGIN EXCLUSIVE")
                return install_alone(wanted, repair)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                if not waited:
                    print("Another run.py is installing into " + VENV + ". Waiting for it.")
                waited = True


def install_alone(wanted, repair):
    # type: (list, bool) -> None
    stamp = read_stamp()
    had = stamp.get("groups", [])
    groups = sorted(set(had + wanted))
    repair = repair or stamp.get("interrupted", False)
    # An upgrade of the system's Python leaves an environment that starts, but finds no package.
    works = is_one_of(VERSIONS, [PYTHON]) and succeeds([PYTHON, "-c", "import pip"])
    if works and stamp.get("recipe") == recipe() and groups == had and not repair:
        return

    print("Installing into " + VENV + ". This takes a few minutes, once.")
    sys.stdout.flush()
    if not can_be_kept():
        make_environment()
        stamp, repair = {"groups": had}, False

    before = packages()
    write_stamp({"groups": had, "interrupted": True})
    pip = ["-m", "pip", "install", "--disable-pip-version-check"]
    pip += ["--force-reinstall"] * repair  # a package may be only half there
    if call(*(pip + requirements(groups))):
        if packages() == before:  # so what worked before still does, even with no network
            write_stamp(stamp)
        sys.exit("The installation did not finish; pip says why above. " + advice(groups))
    write_stamp({"groups": groups, "recipe": recipe()})


def make_environment():
    # type: () -> None
    is_environment = os.path.exists(os.path.join(VENV, "pyvenv.cfg"))  # never clear another folder
    if is_environment:
        print("It is damaged, or another Python made it, so it is being made again.")
    if subprocess.call([sys.executable, "-m", "venv", VENV] + ["--clear"] * is_environment):
        sys.exit(
            "Could not make a virtual environment. Close JupyterLab if it is open, and try again. "
            "On Debian or Ubuntu: sudo apt install python3-venv"
        )


def advice(groups):
    # type: (list) -> str
    if "zoo" in groups and sys.version_info[:2] == (3, 14):
        return (
            "If it could not build box2d-py: on Python 3.14, zoo needs a C++ compiler. Install "
            "one, or run the same command with Python 3.13. Otherwise, check the network."
        )
    return "Check the network, and run the same command again: it will repair what is there."


def main(args):
    # type: (list) -> int
    if sys.version_info[:2] not in VERSIONS:
        python = supported_python()
        said = "marl_teach does not run on Python %d.%d, so it is using " % sys.version_info[:2]
        sys.stderr.write(said + " ".join(python) + ".\n")
        return wait(subprocess.Popen(python + [os.path.join(ROOT, "run.py")] + args))
    if args[:1] in (["-h"], ["--help"]):
        print(__doc__)
        return 0
    command, rest = (args[0], args[1:]) if args and args[0][:1] != "-" else ("start", args)

    if command == "test":
        install(["test"])
        # Three processes keep two cores busy, since tests wait for browsers and time limits.
        return call("-m", "pytest", "-n", "3", "--dist", "loadgroup", "-m", "not extras", *rest)
    if command == "lint":
        install(["test"])
        checks = [
            ["-m", "ruff", "check"],
            ["-m", "ruff", "format", "--check"],
            [".ci/typecheck.py"],
        ]
        return max(call(*check) for check in checks)
    if command == "add":
        if not rest or set(rest) - set(EXTRAS):
            sys.exit("Name one or more of these: python run.py add " + " ".join(EXTRAS))
        install(rest)
        print("Done. If a notebook is open, restart its kernel.")
        return 0
    install(["author"] if command in ("build", "verify") else [], repair=command == "repair")
    if command == "repair":
        return 0
    # With no paths to resolve, work beside this file, wherever it was run from.
    return call("-m", "marl_teach", command, *rest, cwd=os.getcwd() if rest else ROOT)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run the same command again to carry on.")
