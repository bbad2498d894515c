"""What the keys around a rewind remember from one press to the next."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple


class Moment(NamedTuple):
    """A key that follows up on another applies only while all of this is unchanged."""

    task_id: str
    report_seq: int
    draft: str


@dataclass
class Rewinding:
    first_escape: tuple[Moment, datetime] | None = None
    rewound: Moment | None = None  # just after the latest rewind
    earlier_draft: str = ""  # to which that rewind added its prompt
