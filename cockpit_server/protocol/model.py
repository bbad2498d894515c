"""The base of everything that crosses the wire or is stored as JSON."""

from datetime import UTC, datetime
from functools import cache
from typing import Annotated

from pydantic import BaseModel, ConfigDict, PlainSerializer
from pydantic.alias_generators import to_camel


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


Timestamp = Annotated[datetime, PlainSerializer(format_time, return_type=str, when_used="json")]


class Model(BaseModel):
    """snake_case in Python, camelCase in JSON. Unknown fields are ignored, so a server may add some."""

    model_config = ConfigDict(
        alias_generator=cache(to_camel),  # every subclass asks again for each field that it inherits
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,
    )
