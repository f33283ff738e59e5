"""`federation init`."""

import click

from federation.cli.connection import with_hub
from federation.cli.options import cluster_options, output_option
from federation.cli.output import print_data
from federation.hub.installation import prepare_hub


@click.command()
@cluster_options
@output_option
def init(kubeconfig: str | None, context: str | None, output: str | None) -> None:
    """Install the CRDs on a hub. Safe to repeat."""
    results = with_hub(prepare_hub, kubeconfig, context)
    if output:
        print_data(results, output)
    else:
        click.echo("\n".join(f"{name} {result}" for name, result in results.items()))
