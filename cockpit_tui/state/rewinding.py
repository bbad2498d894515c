"""What the keys around a rewind remember from one press to the next."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from cockpit_tui.state.drafts import Draft


class Moment(NamedTuple):
    """A key that follows up on another applies only while all of this is unchanged."""

    task_id: str
    report_seq: int
    draft: str


@dataclass
class Rewinding:
    first_escape: tuple[Moment, datetime] | None = None
    rewound: Moment | None = None  # just after the latest rewind
    earlier_draft: Draft = field(default_factory=Draft)  # to which that rewind added its prompt
