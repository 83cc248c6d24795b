"""The console script: `inhand COMMAND key=value …`."""

import atexit
import gc
import json
import sys
from typing import Any

from ..errors import InhandError
from .help import SWEEP_FLAGS, format_command_help, format_group_help, format_overview, load_help

HELP_FLAGS = ("-h", "--help", "help")
MAX_SKIPPED_LINES = 10
INTERRUPTED_STATUS = 130


def main() -> None:
    """Exits with one line for any failure that a user can fix."""
    sweep_flags = [argument for argument in sys.argv[1:] if argument in SWEEP_FLAGS]
    arguments = [argument for argument in sys.argv[1:] if argument not in SWEEP_FLAGS]
    if arguments == ["--version"]:
        from importlib.metadata import version

        print(f"inhand {version('inhand')}")
    elif text := _find_help(arguments):
        print(text)
    else:
        command, *overrides = (argument for argument in arguments if argument not in HELP_FLAGS)
        _run_command(command, overrides + sweep_flags)


def _find_help(arguments: list[str]) -> str | None:
    """The help that `arguments` ask for. None if they ask for none, or name an unknown command."""
    names = [argument for argument in arguments if argument not in HELP_FLAGS]
    if not names:
        return format_overview()
    if names == arguments:
        return None
    is_command = names[0] in load_help()["commands"]
    if names[-1] in load_help()["groups"] and (len(names) > 1 or not is_command):
        return format_group_help(names[-1])
    return format_command_help(names[0]) if is_command else None


def _run_command(command: str, arguments: list[str]) -> None:
    # torch's imports create a million objects, and scanning them for cycles repeatedly costs two seconds.
    gc.set_threshold(100_000)
    atexit.register(_skip_final_collection)
    try:
        from .launch import execute

        _print_summary(execute(command, arguments))
    except (InhandError, OSError) as error:
        sys.exit(f"inhand: {error}")
    except (KeyboardInterrupt, SystemError) as error:
        cause: BaseException = error
        while cause.__cause__:  # Numba wraps a Ctrl-C that arrives in a compiled function
            cause = cause.__cause__
        if isinstance(error, SystemError) and not isinstance(cause, KeyboardInterrupt):
            raise
        print("\ninhand: stopped. The same command resumes from here.", file=sys.stderr)
        sys.exit(INTERRUPTED_STATUS)


def _skip_final_collection() -> None:
    if "triton" not in sys.modules:  # it would print each of its uncollected objects as a leak
        gc.freeze()


def _print_summary(summary: dict[str, Any]) -> None:
    for key, value in summary.items():
        if key == "skipped":
            for entry in value[:MAX_SKIPPED_LINES]:
                print(f"skipped: {entry['file']}: {entry['reason']}")
            if len(value) > MAX_SKIPPED_LINES:
                print(f"skipped: {len(value) - MAX_SKIPPED_LINES} more, listed in summary.json")
        elif key not in ("stages", "passed", "failed"):
            print(f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}")
