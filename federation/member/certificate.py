"""The webhook's self-signed certificate, as the data of a Secret."""

import base64
import ipaddress
import ssl
import tempfile
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from federation.spark.apis import OPERATOR

LIFETIME = timedelta(days=365)
RENEW_BEFORE = LIFETIME / 3

_PEM = serialization.Encoding.PEM


def renewed(data: dict[str, str], host: str, now: datetime) -> dict[str, str]:
    """The same data while its certificate is good for the host, or else a successor.

    A successor keeps the old hosts, and its `ca.crt` the old certificate, for replicas that still use them.
    """
    names = [_name(host)]
    try:
        old = x509.load_pem_x509_certificate(base64.b64decode(data["tls.crt"]))
        old_names = list(old.extensions.get_extension_for_class(x509.SubjectAlternativeName).value)
    except (KeyError, ValueError, x509.ExtensionNotFound):
        return _issue(names, b"", now)
    if names[0] in old_names and now + RENEW_BEFORE < old.not_valid_after_utc and data.keys() >= {"tls.key", "ca.crt"}:
        return data
    return _issue(list(dict.fromkeys(names + old_names)), old.public_bytes(_PEM), now)


def load(context: ssl.SSLContext, data: dict[str, str]) -> None:
    with tempfile.NamedTemporaryFile() as file:  # The ssl module reads keys only from files.
        file.write(base64.b64decode(data["tls.key"]) + base64.b64decode(data["tls.crt"]))
        file.flush()
        context.load_cert_chain(file.name)


def _name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _issue(names: list[x509.GeneralName], also_trusted: bytes, now: datetime) -> dict[str, str]:
    key, serial = ec.generate_private_key(ec.SECP256R1()), x509.random_serial_number()
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"{OPERATOR}-{serial % 16**8:08x}")])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), serial)
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + LIFETIME)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(_PEM)
    )
    private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    files = {"tls.crt": certificate, "tls.key": private, "ca.crt": certificate + also_trusted}
    return {name: base64.b64encode(content).decode() for name, content in files.items()}
