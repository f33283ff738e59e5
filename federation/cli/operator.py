"""`federation operator`."""

import re

import click

from federation.api.marks import SYSTEM_NAMESPACE
from federation.cli.options import cluster_options, listen_option, parse_address
from federation.kube.access import Kubeconfig
from federation.kube.service import run_service
from federation.member.operator import Operator
from federation.member.webhook import Route
from federation.spark.apis import APIS
from federation.spark.lifecycle import Options


@click.command()
@cluster_options
@listen_option("127.0.0.1:8081")
@click.option("--install-crds", is_flag=True, help="Install the served APIs' CRDs where they are missing.")
@click.option("--api", "apis", type=click.Choice(list(APIS)), multiple=True, help="Serve only this API. Repeatable.")
@click.option(
    "--system-namespace",
    default=SYSTEM_NAMESPACE,
    show_default=True,
    metavar="NAME",
    help="The namespace of the operator's Lease, certificate and Service.",
)
@click.option("--default-service-account", default="", metavar="NAME", help="For drivers that name none.")
@click.option("--ui-service/--no-ui-service", default=True, help="Whether Kubeflow applications get a UI Service.")
@click.option("--ingress-url-format", default="", metavar="URL", help="Give UIs Ingresses: {{$appName}}.example.com.")
@click.option("--ingress-class", default="", metavar="NAME", help="The class of Kubeflow applications' Ingresses.")
@click.option("--webhook/--no-webhook", default=True, help="Whether to refuse invalid applications at admission.")
@click.option("--webhook-service", default="", metavar="NAME", help="The Service whose port 443 leads to the webhook.")
@click.option("--webhook-url", default="", metavar="URL", help="Where the API server reaches it, with no Service.")
@click.option("--webhook-listen", metavar="HOST:PORT", help="Where to serve the webhook, for a Service or a URL.")
@click.option("--enforce-quota", is_flag=True, help="Refuse applications that exceed their ResourceQuota.")
def operator(
    kubeconfig: str | None,
    context: str | None,
    listen: tuple[str, int],
    install_crds: bool,
    apis: tuple[str, ...],
    system_namespace: str,
    default_service_account: str,
    ui_service: bool,
    ingress_url_format: str,
    ingress_class: str,
    webhook: bool,
    webhook_service: str,
    webhook_url: str,
    webhook_listen: str | None,
    enforce_quota: bool,
) -> None:
    """Run Spark applications in one cluster, with or without a hub."""
    if not webhook and (webhook_service or webhook_url or webhook_listen or enforce_quota):
        raise click.UsageError("--no-webhook contradicts --enforce-quota and the other --webhook options.")
    if ingress_url_format and not ui_service:
        raise click.UsageError("--ingress-url-format needs the Service that --no-ui-service turns off.")
    service = Operator(
        Kubeconfig(kubeconfig, context),
        [api for name, api in APIS.items() if name in apis or not apis],
        Options(default_service_account, ui_service, ingress_url_format, ingress_class),
        system_namespace,
        install_crds,
        _route(webhook_service, webhook_url, webhook_listen) if webhook else None,
        enforce_quota,
    )
    run_service(service.run(listen))


def _route(service: str, url: str, listen: str | None) -> Route:
    if service and url:
        raise click.UsageError("Pass --webhook-service or --webhook-url, not both.")
    if bool(service or url) != bool(listen):
        raise click.UsageError("--webhook-listen goes together with --webhook-service or --webhook-url.")
    if url and not re.fullmatch(r"https://([\w.-]+|\[[\da-f:]+\])(:\d+)?/?", url, re.ASCII):
        raise click.UsageError(f"--webhook-url {url!r} is not https://HOST:PORT.")
    return Route(parse_address(listen) if listen else None, service, url)
