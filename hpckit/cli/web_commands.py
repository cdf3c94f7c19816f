"""The verbs that serve a study to people's browsers."""

import functools
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from cyclopts import Parameter

from hpckit.cli.app import READING, Json, Output, Reading, app
from hpckit.cli.printing import print_summary
from hpckit.preferences.options import PromptingOptions
from hpckit.web.options import ConditionName, FlyingFile, LabellingFile, ServerOptions, StudyFile

File = TypeVar("File", bound=StudyFile)
Server = Annotated[ServerOptions, Parameter(name="*", group="Server")]
Prompting = Annotated[PromptingOptions, Parameter(name="*", group="Prompting")]
SERVER, PROMPTING = ServerOptions.model_construct(), PromptingOptions.model_construct()


def _study_file(model: type[File], path: Path | None, **flags: Any) -> File:
    """Flags go before the file."""
    from hpckit.documents import read_document

    stored = read_document(path.expanduser(), model).given() if path else {}
    return model.checked(
        **stored | {name: flag for name, flag in flags.items() if flag is not None}
    )


def _announce(as_json: bool, summary: dict[str, Any]) -> None:
    print_summary(summary, as_json)
    sys.stdout.flush()
    print("Serving. Ctrl-C stops it, and the same command goes on.", file=sys.stderr)


@app.command
def label(
    pool: str | None = None,
    /,
    *,
    output: Output = Path("labels.db"),
    videos: Path | None = None,
    camera: str | None = None,
    study: Path | None = None,
    conditions: list[ConditionName] | None = None,
    prompting: Prompting = PROMPTING,
    reading: Reading = READING,
    server: Server = SERVER,
    as_json: Json = False,
) -> None:
    """Let people compare pairs of trajectories in their browsers.

    Args:
        pool: A sample, or any source that import takes. Default: the simulated example pool.
        output: The label store. One that is there is continued.
        videos: A folder of .mp4 or .webm files, named by the ids, or a LeRobot dataset.
            Default: the pool's own if it is such a dataset, and else animate --channels.
        camera: The camera of a LeRobot dataset. Default: its first.
        study: A YAML file with the texts, a questionnaire, and any of the options here.
        conditions: Labelers are shared out among these at random. Default: farpls.
    """
    from hpckit.web.serving import serve_labelling

    flags = {"conditions": conditions, "channels": reading.channels, "camera": camera}
    options = _study_file(LabellingFile, study, **flags, **prompting.given())
    announce = functools.partial(_announce, as_json)
    serve_labelling(
        pool,
        reading.model_copy(update={"channels": None}),
        videos,
        output.expanduser(),
        options,
        server,
        announce,
    )


@app.command
def fly(
    *,
    output: Output = Path("flights.db"),
    study: Path | None = None,
    policy: Literal["performance", "self-confidence", "manual"] | None = None,
    trials: int | None = None,
    tutorial_seconds: float | None = None,
    classifier: Path | None = None,
    server: Server = SERVER,
    as_json: Json = False,
) -> None:
    """Let people learn to land the quadrotor in their browsers.

    Args:
        output: The trial store. One that is there is continued.
        study: A YAML file with the texts, a questionnaire, and changes to the task.
        policy: The one that sets everybody's modes. Default: one of the paper's two, at random.
        trials: Trials for each participant. Default: 20.
        tutorial_seconds: The length of each of the two tutorials. Default: 60.
        classifier: A saved classifier or a classification. Default: one of simulated flights.
    """
    from hpckit.web.serving import serve_flying

    options = _study_file(FlyingFile, study, trials=trials, tutorial_seconds=tutorial_seconds)
    if policy:
        protocol = options.protocol.given() | {"groups": {policy: policy}}
        options = FlyingFile.checked(**options.given() | {"protocol": protocol})
    serve_flying(
        classifier, output.expanduser(), options, server, functools.partial(_announce, as_json)
    )
