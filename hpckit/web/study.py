"""What both studies share: entering, coming back, the questionnaire and the completion code."""

import abc
import collections
import contextlib
import datetime
import functools
import logging
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from hpckit.errors import HpckitError
from hpckit.store import names
from hpckit.store.database import Database
from hpckit.web import people, platforms
from hpckit.web.options import MAX_TEXT, StudyFile
from hpckit.web.people import Person
from hpckit.web.writer import Writer

_MAX_ID, _CODE_LETTERS = 100, "ABCDEFGHJKMNPQRSTUVWXYZ"
_FREE_TO_CHANGE = {
    "title",
    "instructions",
    "completion_code",
    "completion_url",
    "mturk",
    "places",
    "lease_seconds",
}


class RefusalError(HpckitError):
    """A message for the page, with its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


class Study(abc.ABC):
    """It works in memory, within `transaction`, and all on one event loop."""

    def __init__(
        self,
        store: Database,
        options: StudyFile,
        groups: Sequence[str],
        has_results: bool,
        **settings: Any,
    ) -> None:
        self._options, self._groups, self._database = options, groups, store
        settings |= options.model_dump(mode="json", exclude=_FREE_TO_CHANGE)
        if before := people.settings_in(store):
            self._require_same(before, settings)
        self.key = people.begin(store, settings, has_results)
        self._load()
        self.writer = Writer(store.connect())

    @abc.abstractmethod
    def _restore(self) -> None:
        """Take up the task from the store and from `self.people`."""

    @abc.abstractmethod
    def _task(self, person: Person) -> dict[str, Any] | None:
        """What the page shows next, or None when the task is done."""

    def _require_same(self, before: dict[str, Any], settings: dict[str, Any]) -> None:
        for name, value in before.items():
            if value != settings.get(name):
                was = "" if isinstance(value, dict) else f", which was {value}"
                raise self._another_study(f"another setting of {name!r}{was}")

    def _another_study(self, difference: str) -> HpckitError:
        return HpckitError(
            f"People began the study in {self._database.path} with {difference}. Use the same as "
            "then, or choose another output."
        )

    def _load(self) -> None:
        self.people = {person.id: person for person in people.people_in(self._database)}
        self._by_token = {person.token_digest: person.id for person in self.people.values()}
        self._spelled = {names.folded(name): name for name in self.people}
        self._sizes = collections.Counter(person.group for person in self.people.values())
        self._restore()

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        """The block must not await. All that it did and saw is on the disk when it ends."""
        unsaved = RefusalError(503, "The server could not save that. It will be tried again.")
        if self.writer.failure:
            if not self.writer.is_idle:
                raise unsaved
            logging.error("hpckit: %s: %s.", self._database.path, self.writer.failure)
            try:
                self._load()
            except HpckitError:
                raise unsaved from None
            self.writer.failure = None
        yield
        if not await self.writer.flushed():
            raise unsaved

    def _save(self, person: Person) -> Person:
        self.people[person.id], self._by_token[person.token_digest] = person, person.id
        self.writer.queue(functools.partial(people.save, person))
        return person

    def _note(self, person: Person, **progress: Any) -> Person:
        changed = person._replace(progress=person.progress | progress)
        return person if changed == person else self._save(changed)

    def about(self) -> dict[str, Any]:
        return self._options.model_dump(include={"title", "instructions"})

    @property
    def framed_by(self) -> list[str]:
        return self._options.mturk_sites

    def person(self, token: str) -> Person:
        if (name := self._by_token.get(people.digest(token))) is None:
            raise RefusalError(401, "This browser is not known here. Open the study's link again.")
        return self.people[name]

    def join(self, worker: str, token: str, query: Mapping[str, str]) -> Person:
        """The browser makes the token, so asking twice is safe. The first to ask has the id."""
        name, digest = names.cleaned(worker), people.digest(token)
        known = self._spelled.get(names.folded(name))
        referral = platforms.referral_of(query, self._options)
        if known and self._by_token.get(digest) == known:
            person = self.people[known]
            # A HIT that was returned and accepted again is another assignment.
            if referral and referral != person.referral and person.answers is None:
                return self._save(person._replace(referral=referral))
            return person
        if not 0 < len(name) <= _MAX_ID or not name.isprintable():
            raise HpckitError(f"An id has 1 to {_MAX_ID} letters, digits or signs.")
        if {"{", "}"} & {*name}:
            raise HpckitError("The link has a placeholder where your id should be. Type your id.")
        if known or digest in self._by_token:
            raise RefusalError(
                409,
                "This id is already in use. If it is yours, go on in the browser and with the link "
                "that you began with, or ask the study's owner for a new link.",
            )
        if len(self.people) >= self._options.places:
            raise RefusalError(409, "This study is full.")
        fewest = min(self._sizes[group] for group in self._groups)
        group = secrets.choice([group for group in self._groups if self._sizes[group] == fewest])
        code = self._options.common_code or "".join(map(secrets.choice, [_CODE_LETTERS] * 8))
        self._sizes[group] += 1
        self._spelled[names.folded(name)] = name
        return self._save(Person(name, digest, group, code, _now(), {}, None, referral, None))

    def new_token(self, worker: str) -> str:
        """For someone who has lost theirs, which then stops working."""
        if (person := self.people.get(self._spelled.get(names.folded(worker), ""))) is None:
            raise RefusalError(404, f"Nobody has entered as {worker!r}.")
        del self._by_token[person.token_digest]
        self._save(person._replace(token_digest=people.digest(token := secrets.token_hex(16))))
        return token

    def state(self, person: Person) -> dict[str, Any]:
        if task := self._task(person):
            return {"page": "task", **task}
        if person.answers is None and (questions := self._options.questionnaire):
            asked = [
                {
                    "name": name,
                    "answers": question.answers,
                    **question.model_dump(exclude={"choices"}),
                }
                for name, question in questions.items()
            ]
            return {"page": "questions", "questions": asked, "longest": MAX_TEXT}
        if person.answers is None:
            self._finish(person, {})
        return {"page": "done", "code": person.code, **platforms.way_back(person, self._options)}

    def _finish(self, person: Person, answers: dict[str, str]) -> Person:
        return self._save(self.people[person.id]._replace(answers=answers, finished_at=_now()))

    def respond(self, person: Person, answers: Mapping[str, str]) -> Person:
        """Only the first response counts."""
        if self.state(person)["page"] != "questions":
            return self.people[person.id]
        given = {name: answers.get(name, "") for name in self._options.questionnaire}
        for name, question in self._options.questionnaire.items():
            if question.answers and given[name] not in question.answers:
                raise HpckitError(f"Choose an answer to: {question.text}")
        return self._finish(person, given)
