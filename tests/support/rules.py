"""Approval rules without a server."""

from datetime import UTC, datetime

from cockpit_server.features.rules import validation
from cockpit_server.protocol.rules import Rule, Terms


def rule(effect, command=None, **more):
    checked = validation.validate(Terms(effect=effect, command=command, **more))
    return Rule(**dict(checked), id="rule_1", created_at=datetime.now(UTC))
