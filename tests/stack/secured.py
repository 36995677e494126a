"""The stack's own three services, on loopback, taking nothing but TLS."""

import asyncio
from contextlib import contextmanager, suppress

import trustme
from cryptography.hazmat.primitives import serialization as forms
from msgspec.structs import replace

from scanledger import files
from scanledger.log.admin import Admin
from scanledger.services import Outage
from scanledger.stack import Listener, marks, programs, s3
from scanledger.stack.home import HOST, Home
from scanledger.stack.kafka import SETTINGS, KafkaPart
from scanledger.stack.postgres import PostgresPart

BROKER = """
listener.security.protocol.map=CLIENT:SASL_SSL,CONTROLLER:SASL_PLAINTEXT
listener.name.client.ssl.client.auth=required
ssl.keystore.type=PEM
ssl.keystore.location=tls/both.pem
ssl.truststore.type=PEM
ssl.truststore.location=tls/ca.pem
"""
HOSTS = "hostssl all all all scram-sha-256\nhost postgres postgres all scram-sha-256\n"


class _Kafka(KafkaPart):
    async def set_up(self):
        await super().set_up()
        with (self.home.path / SETTINGS).open("a") as settings:
            settings.write(BROKER)

    def answers(self):
        with suppress(Outage):
            Admin(self.settings).partitions()
            return True
        return False


def certify(folder):
    """Writes an authority, and a certificate from it for the address 127.0.0.1."""
    authority = trustme.CA()
    leaf = authority.issue_cert(HOST)
    key = forms.load_pem_private_key(leaf.private_key_pem.bytes(), None)
    pkcs8 = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())  # for Java
    certificate = leaf.cert_chain_pems[0].bytes()
    files.make_folder(folder)
    files.write(folder / "ca.pem", authority.cert_pem.bytes())
    files.write(folder / "public.crt", certificate)
    files.write(folder / "private.key", pkcs8)
    files.write(folder / "both.pem", pkcs8 + certificate)
    return {
        "ca_file": str(folder / "ca.pem"),
        "cert_file": str(folder / "public.crt"),
        "key_file": str(folder / "private.key"),
    }


@contextmanager
def secured(folder):
    """Yields the services' settings. Kafka wants a client certificate as well as a password."""
    home = Home(folder)
    home.create()
    access, tls = home.renew_access(), certify(folder / "tls")
    files.write(folder / "tls/hosts", HOSTS.encode())
    kafka = _Kafka(home, access, programs.ensure("java"), programs.ensure("kafka"))
    postgres = PostgresPart(home, access, programs.ensure("postgresql"))
    postgres.argv += ["--ssl=on", f"--ssl_cert_file={tls['cert_file']}", f"--ssl_key_file={tls['key_file']}"]
    postgres.argv += [f"--hba_file={folder}/tls/hosts"]
    store = s3.part(home, access, programs.ensure("minio"))
    store.argv += ["--certs-dir", "tls"]
    store._listener = Listener(HOST, access.ports.s3, tls=True)
    plain, trust = access.services(), {"tls": True, "ca_file": tls["ca_file"]}
    services = replace(
        plain,
        kafka=replace(plain.kafka, tls=True, **tls),
        postgres=replace(plain.postgres, **trust),
        s3=replace(plain.s3, **trust),
    )
    kafka.settings = services.kafka

    async def start(part):
        await part.launch()
        await part.until_ready()

    async def each(action):
        await asyncio.gather(*map(action, (kafka, postgres, store)))

    with asyncio.Runner() as runner:
        try:
            runner.run(each(start))
            yield services
        finally:
            marks.sweep(marks.of_home(home.path))
            runner.run(each(lambda part: part.end()))
