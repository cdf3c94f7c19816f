"""A study's file, and where it is served."""

from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qs, urlsplit

from pydantic import BeforeValidator, Field, field_validator, model_validator

from hpckit.errors import suggestion
from hpckit.parameters import Names, Parameters
from hpckit.preferences.options import PromptingOptions, Strategy
from hpckit.quadrotor.options import TaskOptions

LOOPBACK = "127.0.0.1", "localhost", "::1"
MAX_TEXT = 2000
_MTURK_SITES = [
    "https://www.mturk.com",
    "https://worker.mturk.com",
    "https://workersandbox.mturk.com",
]
_Site = Annotated[str, Field(pattern=r"^https?://[a-z0-9.-]+(:\d+)?$")]


class ServerOptions(Parameters):
    host: str = LOOPBACK[0]
    """The address to listen on."""

    port: int = Field(default=8000, ge=0, le=65535)
    """The port, or 0 for any that is free."""

    url: str | None = Field(default=None, pattern=r"^https?://[^/?#@\s]+/?$")
    """The address that people use, if it is not this machine's own: https://study.example.org."""

    @model_validator(mode="after")
    def _has_a_name(self) -> Self:
        if self.host not in LOOPBACK and not self.url:
            raise ValueError(
                f"To listen on {self.host}, give the address that people use as --url."
            )
        return self

    @field_validator("url")
    @classmethod
    def _as_an_origin(cls, url: str | None) -> str | None:
        return url and url.rstrip("/").lower()

    @property
    def names(self) -> set[str]:
        """The host names that requests may use."""
        return {*LOOPBACK, *([str(urlsplit(self.url).hostname)] if self.url else [])}


class Question(Parameters):
    """It takes free text, which may be left empty, unless it has a scale or choices."""

    text: str

    scale: int | None = Field(default=None, ge=2, le=11)
    """The number of points, from 1."""

    ends: tuple[str, str] = "Strongly disagree", "Strongly agree"
    """What the ends of the scale mean."""

    choices: list[str] | None = Field(default=None, min_length=2, max_length=50)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.scale and self.choices:
            raise ValueError("A question has a scale or choices, and not both.")
        return self

    @property
    def answers(self) -> list[str] | None:
        return [str(point + 1) for point in range(self.scale)] if self.scale else self.choices


class StudyFile(Parameters):
    version: int = Field(default=1, ge=1, le=1)
    """The version of this format."""

    title: str

    instructions: str
    """Plain text for the first page."""

    questionnaire: dict[str, Question] = Field(default_factory=dict, max_length=100)
    """The closing questions, by the name of their column."""

    completion_code: str | None = None
    """One code for everybody, as some platforms want. Default: a random one each."""

    places: int = Field(default=10_000, ge=1, le=100_000)
    """How many people may enter."""

    completion_url: str | None = Field(default=None, pattern=r"^https?://[^/\s{}]+(/\S*)?$")
    """Where people are sent at the end, such as Prolific's completion link. It may hold {id} and
    {code}."""

    mturk: bool | list[_Site] = False
    """Let MTurk frame the study as an ExternalQuestion, and submit the HIT at the end. A list
    names the sites to trust in place of MTurk's."""

    @model_validator(mode="after")
    def _has_one_code(self) -> Self:
        if self.completion_code and self._linked_code not in (None, self.completion_code):
            raise ValueError(
                f"The completion_url has the code {self._linked_code}, and the completion_code is "
                f"{self.completion_code}. Give only the completion_url."
            )
        return self

    @property
    def _linked_code(self) -> str | None:
        code = parse_qs(urlsplit(self.completion_url or "").query).get("cc", [None])[0]
        return None if code == "{code}" else code

    @property
    def common_code(self) -> str | None:
        """The code that everybody gets, if any. Prolific's completion link holds it."""
        return self.completion_code or self._linked_code

    @property
    def mturk_sites(self) -> list[str]:
        """Those that may frame the study, and that it may be submitted to."""
        return _MTURK_SITES if self.mturk is True else self.mturk or []


class Condition(Parameters):
    strategy: Strategy = "farpls"

    aids: bool = True
    """Show keyframes, charts, the stepper and messages."""


CONDITIONS: dict[str, dict[str, Any]] = {
    "farpls": {},
    "baseline": {"strategy": "baseline", "aids": False},
    "active": {"strategy": "active"},
}
ConditionName = Literal["farpls", "baseline", "active"]


def _conditions(value: Any) -> Any:
    if not isinstance(value, str | list):
        return value
    chosen = [value] if isinstance(value, str) else list(map(str, value))
    for name in set(chosen) - CONDITIONS.keys():
        raise ValueError(f"There is no condition {name!r}. {suggestion(name, CONDITIONS)}")
    return {name: CONDITIONS[name] for name in chosen}


class LabellingFile(PromptingOptions, StudyFile):
    title: str = "Which do you prefer?"

    instructions: str = (
        "You will see two attempts at the same task, side by side. Watch both, and choose the one "
        "that you prefer. If you cannot choose, call it a tie.\n\n"
        "There are no right answers, so go by your own judgement. Every answer is saved at once, "
        "and you can take a break whenever you like."
    )
    """Plain text for the first page."""

    conditions: Annotated[
        dict[str, Condition],
        BeforeValidator(
            _conditions,
            json_schema_input_type=ConditionName | list[ConditionName] | dict[str, Condition],
        ),
    ] = Field(
        default_factory=lambda: ["farpls"], validate_default=True, min_length=1, max_length=20
    )
    """Labelers are shared out among these at random."""

    channels: Names | None = None
    """What is animated when there are no videos."""

    camera: str | None = None
    """The camera of a LeRobot dataset whose videos are played. Default: its first."""


class FlyingFile(TaskOptions, StudyFile):
    title: str = "Land the quadrotor"

    instructions: str = (
        "Land the quadrotor on the pad, gently and level. Your score also rises with how soon you "
        "land.\n\n"
        "In some trials the automation helps you, and the display says when. After each trial you "
        "will be asked how confident you are."
    )
    """Plain text for the first page."""

    trials: int = Field(default=20, ge=1, le=200)

    tutorial_seconds: float = Field(default=60, ge=0, le=600)
    """The length of each of the two tutorials, or 0 for none."""

    explain: bool | Names = Field(default=False, union_mode="left_to_right")
    """The groups who are told when and why shared control is on, and shown what it adds to their
    input. true is all of them."""

    @model_validator(mode="after")
    def _explains_to_known_groups(self) -> Self:
        for name in set(self.explained_groups) - self.protocol.groups.keys():
            advice = suggestion(name, self.protocol.groups)
            raise ValueError(f"There is no group {name!r} to explain to. {advice}")
        return self

    @property
    def explained_groups(self) -> list[str]:
        return [*self.protocol.groups] if self.explain is True else self.explain or []
