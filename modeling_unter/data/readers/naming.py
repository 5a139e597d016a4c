"""Which column of a flat row is its text and which its label, where their names do not say so or say so twice."""

from statistics import mean

from ...errors import InputError
from ...io.tables import column_key
from ..numbers import has_fraction
from .fields import BOOKKEEPING, FIELDS, match_keys
from .reading import Reading, Row

Roles = dict[str, str]  # a row's key -> "text" or "label"
LIKELY_NAMES = {  # less sure than those in `FIELDS`, so they only choose among the columns that are left
    "text": ("review", "reviewtext", "tweet", "comment", "commenttext", "message", "body", "document", "utterance"),
    "label": ("target", "intent", "topic", "emotion", "polarity", "choice", "rating", "stars"),
}
_SCORE_KEYS = ("score", "similarity", "similarityscore", "relatednessscore")  # as in STS-B and SICK
_LABEL_KEYS = set(map(column_key, FIELDS["label"]))
_KNOWN_KEYS = {column_key(key) for keys in (*FIELDS.values(), BOOKKEEPING) for key in keys}


def with_roles(row: Row, roles: Roles) -> Row:
    """The row with those keys renamed. A key that had such a name gives way."""
    taken = {*roles.values(), *(["labels"] if "label" in roles.values() else [])}
    return {roles.get(key) or (f"other_{key}" if key in taken else key): value for key, value in row.items()}


def chosen_roles(rows: list[Row], reading: Reading) -> Roles:
    """The keys that the user named."""
    keys, roles = _keys(rows), {}
    for role, name in (("text", reading.options.text_column), ("label", reading.options.label_column)):
        if name is not None:
            if not (found := [key for key in keys if column_key(str(key)) == column_key(name)]):
                raise InputError(f"--{role}_column is {name!r}, but the columns are {', '.join(map(str, keys))[:300]}")
            key = name if name in found else found[0]
            roles[key] = "labels" if column_key(key) == "labels" else role
    return roles


def guessed_roles(rows: list[Row], reading: Reading) -> Roles:
    """The text or the label, if no name says which it is and only one column is left that can be it."""
    keys = _keys(rows)
    known = dict(match_keys(keys)).keys()
    values = {key: [row[key] for row in rows if row.get(key) not in (None, "")] for key in keys}
    spare = [key for key in keys if values[key] and column_key(str(key)) not in _KNOWN_KEYS]
    spare.sort(key=lambda key: -mean(len(value) if isinstance(value, str) else 0 for value in values[key]))
    wanted = [] if known & {"text", "question"} else ["text"]
    if reading.labelled and not known & {"label", "labels"} and (reading.task == "text" or wanted and not reading.task):
        wanted.append("label")
    if wanted == ["text"] or len(spare) < len(wanted) and not reading.task:
        wanted, spare = ["text"], [key for key in spare if isinstance(values[key][0], str)]
    likely = [key for role in wanted for key in spare if column_key(str(key)) in LIKELY_NAMES[role]]
    if [column_key(str(key)) in LIKELY_NAMES["text"] for key in likely] == [role == "text" for role in wanted]:
        spare = likely
    scores = [key for key in spare if column_key(str(key)) in _SCORE_KEYS]
    if wanted == ["label"] and len(scores) == 1:
        return {scores[0]: "label"}
    if len(spare) != len(wanted) or (reading.labelled and len(keys) == 1):
        return {}
    if "label" in wanted and len(rows) >= 10:
        labels = {str(value).strip() for value in values[spare[-1]]}
        if len(labels) * 2 > len(rows) and not has_fraction(labels):
            return {}  # classes repeat
    return dict(zip(spare, wanted, strict=True))


def remarks(rows: list[Row], guessed: Roles, reading: Reading) -> list[str]:
    """What to tell the user of the choice."""
    told = [f"rows whose {role} is read from {key!r} (see --{role}_column)" for key, role in guessed.items()]
    labels = [key for key in _keys(rows) if column_key(str(key)) in _LABEL_KEYS]
    if len(labels) > 1 and reading.labelled and reading.options.label_column is None:
        taken = dict(match_keys(tuple(labels)))["label"]
        others = ", ".join(repr(key) for key in labels if key != taken)
        told.append(f"rows whose label is read from {taken!r} and not from {others} (see --label_column)")
    return told


def _keys(rows: list[Row]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(key for row in rows for key in row))
