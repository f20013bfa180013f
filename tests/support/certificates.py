"""A throwaway TLS certificate for loopback."""

from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from cronium_lint.base.instants import EPOCH, NEVER


class Certificate(NamedTuple):
    """The files of a certificate and its key."""

    path: Path
    key_path: Path


def write_certificate(folder, address="127.0.0.1"):
    """Write a new self-signed certificate for an IP address into `folder`."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=loopback")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, EPOCH, NEVER)
    addresses = x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))])
    signed = builder.add_extension(addresses, critical=False).sign(key, hashes.SHA256())

    certificate = Certificate(folder / "certificate.pem", folder / "key.pem")
    certificate.path.write_bytes(signed.public_bytes(Encoding.PEM))
    certificate.key_path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return certificate
