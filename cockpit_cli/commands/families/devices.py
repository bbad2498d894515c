"""`devices` names the machines that this one reaches; `remote-access` lets clients without SSH reach this one."""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.parsing import Family, with_default_verb
from cockpit_server.protocol.devices import DEFAULT_PORT
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import devices as ops
from cockpit_server.protocol.operations import remote_access as access_ops

devices = Family("Name other machines, for --host and for the app.", cls=with_default_verb("list"))
access = Family("Let clients without SSH in, over HTTPS. It is off by default.")
certificate = Family("The certificate that paired clients pin.")
access.add_typer(certificate, name="certificate")
app = Family()
app.add_typer(devices, name="devices")
app.add_typer(access, name="remote-access")

Alias = Annotated[str, Argument(metavar="ALIAS", help="A short name for the machine.")]
Confirm = Annotated[bool, Option("--confirm", help="Cut the paired clients off.")]


@devices.verb("all", hidden=True)
@devices.verb("list")
def list_devices(probe: Annotated[bool, Option(help="Try to reach each.")] = True) -> ops.ListDevices:
    """List the saved machines."""
    return ops.ListDevices(probe=probe, environment=invocation().environment())


@devices.verb("self")
def describe_self() -> ops.GetIdentity:
    """Describe this machine."""
    return ops.GetIdentity()


@devices.verb("alias-set")
def set_alias(
    alias: Alias, host: Annotated[str, Argument(metavar="HOST", help="What you would give to ssh.")]
) -> ops.SetAlias:
    """Save a machine that SSH reaches. The app then shows its tasks too."""
    return ops.SetAlias(alias=alias, host=host)


@devices.verb("alias-remove")
def remove_alias(alias: Alias) -> ops.RemoveAlias:
    """Forget a machine. Its tasks go on."""
    return ops.RemoveAlias(alias=alias)


@devices.verb("pair")
def pair(
    alias: Alias,
    host: Annotated[str, Argument(metavar="HOST", help="Its name or address.")],
    fingerprint: Annotated[str, Option(metavar="SHA256", help="As `remote-access pairing-code` gives it there.")],
    code_stdin: Annotated[bool, Option("--code-stdin", help="Read the pairing code from standard input.")] = False,
    port: Annotated[int, Option(metavar="N", help="Its port.")] = DEFAULT_PORT,
) -> ops.PairDevice:
    """Save a machine that has remote access enabled."""
    if not code_stdin:
        raise CockpitError(Code.OPTION_REQUIRED, "Pipe the pairing code in, and add --code-stdin.")
    return ops.PairDevice(alias=alias, host=host, port=port, fingerprint=fingerprint, code=invocation().read_stdin())


@access.verb("status")
def status(
    verbose: Annotated[bool, Option("--verbose", help="List the paired clients.")] = False,
) -> access_ops.GetAccess:
    """Show whether it listens, and where."""
    return access_ops.GetAccess(verbose=verbose)


@access.verb("configure")
def configure(
    address: Annotated[str | None, Option(metavar="IP", help="Listen only here. Default: 0.0.0.0.")] = None,
    port: Annotated[int | None, Option(metavar="N", help=f"Default: {DEFAULT_PORT}.")] = None,
) -> access_ops.ConfigureAccess:
    """Choose where it listens, while it is disabled."""
    return access_ops.ConfigureAccess.model_validate({"address": address, "port": port})


@access.verb("enable")
def enable(
    everywhere: Annotated[bool, Option("--confirm-local-network", help="Needed to listen on every address.")] = False,
) -> access_ops.EnableAccess:
    """Listen, now and after each start of the server."""
    return access_ops.EnableAccess(confirm_local_network=everywhere)


@access.verb("disable")
def disable(confirm: Confirm = False) -> access_ops.DisableAccess:
    """Stop listening. Tokens work again once it is enabled."""
    return access_ops.DisableAccess(confirm=confirm)


@access.verb("pairing-code")
def pairing_code() -> access_ops.NewPairingCode:
    """Make a code with which one client can pair, within five minutes."""
    return access_ops.NewPairingCode()


@access.verb("revoke")
def revoke(
    client_id: Annotated[str, Argument(metavar="CLIENT", help="An id from `status --verbose`.")],
) -> access_ops.RevokeClient:
    """End a client's token, and its open connections."""
    return access_ops.RevokeClient(client_id=client_id)


@certificate.verb("status")
def certificate_status() -> access_ops.GetCertificate:
    """Show its fingerprint and when it expires."""
    return access_ops.GetCertificate()


@certificate.verb("generate")
def generate(confirm: Confirm = False) -> access_ops.GenerateCertificate:
    """Replace it, and revoke every token."""
    return access_ops.GenerateCertificate(confirm=confirm)
