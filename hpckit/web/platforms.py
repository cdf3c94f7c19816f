"""Recruiting platforms: what their links bring, and how people are sent back to them."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from hpckit.errors import HpckitError
from hpckit.web.options import StudyFile
from hpckit.web.people import Person

ID_COLUMNS = {
    "STUDY_ID": "prolific_study",
    "SESSION_ID": "prolific_session",
    "assignmentId": "mturk_assignment",
    "hitId": "mturk_hit",
}
"""The parameters of a link that are kept, and their columns in the table of people."""
_SUBMIT_TO, _ASSIGNMENT, _PREVIEW = "turkSubmitTo", "assignmentId", "ASSIGNMENT_ID_NOT_AVAILABLE"
_MAX_VALUE = 200


def referral_of(query: Mapping[str, str], options: StudyFile) -> dict[str, str]:
    """What is kept of the query of a person's link, which anybody may have written."""
    if query.get(_ASSIGNMENT) == _PREVIEW:
        raise HpckitError("This is a preview. Accept the HIT to begin.")
    referral = {name: query[name][:_MAX_VALUE] for name in ID_COLUMNS if query.get(name)}
    if options.mturk_sites and _ASSIGNMENT in referral:
        referral[_SUBMIT_TO] = query.get(_SUBMIT_TO, "").rstrip("/")
        if referral[_SUBMIT_TO] not in options.mturk_sites:
            raise HpckitError("This link does not lead back to MTurk. Open the study from its HIT.")
    return referral


def way_back(person: Person, options: StudyFile) -> dict[str, Any]:
    """For someone who has finished: a form to `submit`, an address to go `back` to, or nothing."""
    if (site := person.referral.get(_SUBMIT_TO)) in options.mturk_sites:
        fields = {_ASSIGNMENT: person.referral[_ASSIGNMENT], "code": person.code}
        return {"submit": {"action": f"{site}/mturk/externalSubmit", "fields": fields}}
    if address := options.completion_url:
        for placeholder, value in ("{id}", person.id), ("{code}", person.code):
            address = address.replace(placeholder, quote(value, safe=""))
        return {"back": address}
    return {}
