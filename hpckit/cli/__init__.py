"""The hpckit command: parse, call and print."""

import sys
from collections.abc import Sequence

from hpckit.cli.commands import app
from hpckit.cli.printing import harmless
from hpckit.errors import HpckitError, explained_os_errors


def main(arguments: Sequence[str] | None = None) -> None:
    from cyclopts import CycloptsError
    from pydantic import ValidationError

    from hpckit.parameters import first_problem

    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with explained_os_errors():
            app(arguments)
    except CycloptsError as error:
        cause = error.__cause__
        _fail(first_problem(cause) if isinstance(cause, ValidationError) else str(error), 2)
    except HpckitError as error:
        _fail(str(error), 1)
    except MemoryError:
        _fail("This machine ran out of memory. Use fewer threads, or less data at a time.", 1)
    except KeyboardInterrupt:
        _fail("Interrupted. The same command resumes a matrix from its finished tiles.", 130)


def _fail(message: str, status: int) -> None:
    print(f"hpckit: {harmless(message)}", file=sys.stderr)
    sys.exit(status)
