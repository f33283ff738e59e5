"""`federation dashboard`."""

import gc
import ssl

import click

from federation.api import marks
from federation.api.errors import FederationError
from federation.cli.options import cluster_options, listen_option
from federation.cli.terminal import warn
from federation.dashboard.server import application, is_loopback
from federation.dashboard.viewers import Tokens, Viewer
from federation.kube.access import Kubeconfig
from federation.kube.client import Client
from federation.kube.service import listening, run_service
from federation.overview.fleet import Overview
from federation.overview.lookup import Kinds

_FILE = click.Path(exists=True, dir_okay=False)


@click.command()
@cluster_options
@listen_option("127.0.0.1:8090", "the dashboard")
@click.option("--require-token", is_flag=True, help="Ask for a token on loopback too, as behind a proxy.")
@click.option("--tls-cert-file", type=_FILE, help="Serve HTTPS with this certificate.")
@click.option("--tls-key-file", type=_FILE, help="That certificate's key.")
@click.option("--hub-namespace", default=marks.SYSTEM_NAMESPACE, show_default=True, help="Where the hub's Lease is.")
def dashboard(
    kubeconfig: str | None,
    context: str | None,
    listen: tuple[str, int],
    require_token: bool,
    tls_cert_file: str | None,
    tls_key_file: str | None,
    hub_namespace: str,
) -> None:
    """Serve a read-only web view of the fleet. On any address but loopback, viewers need a Kubernetes token."""
    host, port = listen
    tls = _tls(tls_cert_file, tls_key_file)

    async def serve() -> None:
        async with Client(Kubeconfig(kubeconfig, context), "the hub") as client:
            await Kinds.of(client)  # Says so if the cluster is no hub.
            viewers = Viewer(client) if is_loopback(host) and not require_token else Tokens(client)
            if isinstance(viewers, Tokens):
                await viewers.check()
            overview = Overview(client, hub_namespace)
            gc.freeze()
            gc.set_threshold(20_000, 20, 100)
            async with listening(application(overview, viewers), host, port, ssl_context=tls) as bound:
                address = f"[{host}]" if ":" in host else host
                click.echo(f"Dashboard: {'https' if tls else 'http'}://{address}:{bound}/")
                if not (tls or is_loopback(host)):
                    warn("tokens travel unencrypted, unless a proxy in front adds TLS.")
                await overview.run()

    run_service(serve())


def _tls(certificate: str | None, key: str | None) -> ssl.SSLContext | None:
    if not (certificate or key):
        return None
    if not (certificate and key):
        raise click.UsageError("--tls-cert-file and --tls-key-file go together")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key)
    except OSError as error:
        raise FederationError(f"{certificate} and {key} are not a PEM certificate and its key: {error}") from None
    return context
