"""The hpckit command: parse, call and print."""

import importlib
import os
import signal
import sys
from collections.abc import Sequence

from hpckit.cli.app import app
from hpckit.errors import HpckitError, explained_os_errors, printable
from hpckit.registry import ANALYSES


def add_verbs(wanted: str | None = None) -> None:
    """Give the command the `wanted` verb, or if there is none of that name, every verb.

    Each costs some imports, and a command should not pay for those that it does not use.
    """
    if not (wanted and ANALYSES.is_built_in(wanted)):
        for module in "job_commands", "info_commands", "web_commands":
            importlib.import_module(f"hpckit.cli.{module}")
            if wanted and wanted in app and not wanted.startswith("-"):
                return
    from hpckit.cli.verbs import verb_for

    for name in [wanted] if wanted and wanted in ANALYSES else ANALYSES.names():
        if name not in app:
            app.command(verb_for(ANALYSES[name]), name=name)


def main(arguments: Sequence[str] | None = None) -> None:
    from cyclopts import CycloptsError
    from pydantic import ValidationError

    from hpckit.parameters import first_problem

    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Stop as for Ctrl-C, which leaves no jobs in the queue. Under nohup, go on ignoring SIGHUP.
    for number in signal.SIGTERM, signal.SIGHUP:
        if arguments is None and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        with explained_os_errors():
            add_verbs(next(iter(sys.argv[1:] if arguments is None else arguments), None))
            app(arguments)
            sys.stdout.flush()
    except CycloptsError as error:
        cause = error.__cause__
        _fail(first_problem(cause) if isinstance(cause, ValidationError) else str(error), 2)
    except HpckitError as error:
        if isinstance(error.__cause__, BrokenPipeError):
            os._exit(141)  # The reader, such as head, has seen enough.
        _fail(str(error), 1)
    except MemoryError:
        _fail("This machine ran out of memory. Use fewer threads, or less data at a time.", 1)
    except KeyboardInterrupt:
        print("hpckit: Interrupted. The same command resumes.", file=sys.stderr, flush=True)
        # Not sys.exit, which would wait for a kernel that may have minutes to go.
        (os._exit if arguments is None else sys.exit)(130)


def _fail(message: str, status: int) -> None:
    print(f"hpckit: {printable(message)}", file=sys.stderr)
    sys.exit(status)
