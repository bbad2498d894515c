"""HTTPS for clients without SSH. It is off until it is enabled."""

from pydantic import IPvAnyAddress

from cockpit_server.protocol.devices import DEFAULT_PORT, Certificate, PairedClient, Port
from cockpit_server.protocol.model import Model, Timestamp
from cockpit_server.protocol.operation import Change, Query, Retry
from cockpit_server.protocol.rights import ForTask, Rights


class AccessSettings(Model):
    enabled: bool = False
    address: str = "0.0.0.0"
    port: int = DEFAULT_PORT


class AccessRuntime(Model):
    listening: bool
    error: str | None = None  # why it is enabled and yet not listening


class AccessStatus(Model):
    configured: AccessSettings
    runtime: AccessRuntime
    certificate: Certificate | None
    paired_count: int
    paired: list[PairedClient] | None = None


class GetAccess(Query[AccessStatus]):
    op = "remote-access.status"
    rights = Rights(task=ForTask.ALLOWED)
    verbose: bool = False  # list the paired clients


class ConfigureAccess(Change[AccessStatus]):
    op = "remote-access.configure"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    address: IPvAnyAddress | None = None
    port: Port | None = None


class EnableAccess(Change[AccessStatus]):
    op = "remote-access.enable"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    confirm_local_network: bool = False  # needed to listen on every address


class DisableAccess(Change[AccessStatus]):
    """Cuts every paired client off. Their tokens work again once it is enabled."""

    op = "remote-access.disable"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    confirm: bool = False


class CertificateStatus(Model):
    certificate: Certificate | None


class GetCertificate(Query[CertificateStatus]):
    op = "remote-access.certificate.status"
    rights = Rights(task=ForTask.ALLOWED)


class GenerateCertificate(Change[CertificateStatus]):
    """Every client that has pinned the old one must pair again, so all tokens are revoked."""

    op = "remote-access.certificate.generate"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    confirm: bool = False  # needed if any client is paired


class PairingCode(Model):
    code: str
    expires_at: Timestamp
    fingerprint: str
    port: int


class NewPairingCode(Change[PairingCode]):
    """Good for one client. It replaces any earlier code."""

    op = "remote-access.pairing-code"
    retry = Retry.HARMLESS  # a code ends with its server
    rights = Rights(task=ForTask.WITH_APPROVAL)


class RevokeClient(Change[PairedClient]):
    op = "remote-access.revoke"
    rights = Rights(task=ForTask.WITH_APPROVAL)
    client_id: str
