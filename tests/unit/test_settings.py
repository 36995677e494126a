import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import get_args

import msgspec
import pytest
from psycopg.conninfo import conninfo_to_dict

from scanledger.home import Home
from scanledger.services import SetupError, is_loopback
from scanledger.settings import Peer, Settings, load_settings

SERVICES = """
[kafka]
servers = "{host}:9092"
[s3]
endpoint = "{host}:9000"
access_key = "key"
secret_key = "hush"
[postgres]
url = "postgresql://me:hush@{host}:5432/db{options}"
"""
FAR = "far.invalid"


@pytest.fixture
def load(tmp_path):
    def loaded(text):
        (tmp_path / "scanledger.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return Home(tmp_path, load_settings(tmp_path))

    return loaded


def services(host=FAR, options=""):
    return SERVICES.format(host=host, options=options)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("regoin = 'eu'", "no setting `regoin`. Did you mean `region`?"),
        ("[limit]\npages = 3", "Did you mean `limits`?"),
        ("[work]\nlease-seconds = 3", "`work.lease-seconds`. Did you mean `lease_seconds`?"),
        ("[api]\nregion = 'eu'", "for the top of the file"),
        ("cores = 2", "Did you mean it for [work]?"),
        ("[api]\nzzz = 1", "The choices are host, port"),
        (
            "[policies.a.source]\nmaximum_day = 3",
            "`policies.a.source.maximum_day`. Did you mean `maximum_days`?",
        ),
        ("[policies.a.source]\ntrigger = 'x'", "policies.a.source.trigger: use one of accepted, finished"),
        ("[policies.A]", "policies.A: use 1 to 40 of a-z"),
        ("[limits]\npages = 'many'", "limits.pages: expected a whole number, got text"),
        ("[limits]\npages = 0", "limits.pages: expected a whole number >= 1"),
        ("kafka = 3", "kafka: expected a table"),
        ("[kafka]\nusername = 'a'", "kafka: add the key `servers`"),
        ("[kafka]\nservers = 'localhost:1'", "name all of [kafka], [postgres] and [s3]"),
        ("[kafka]\nservers = 'kafka://localhost:1'", "with no scheme"),
        ("[kafka]\nservers = 'localhost:1'\npassword = 'hush'", "kafka: set both username and password"),
        ("[kafka]\nservers = 'a:1'\ntls = false\nca_file = 'x'", "ca_file is for TLS, but tls = false"),
        ("[postgres]\nurl = 'host=a password=hush'", 'postgres: write url as "postgresql://'),
        ("[api]\ncert_file = 'a.pem'", "api: set both cert_file and key_file"),
        ("default_policy = 'x'", "add [policies.x]"),
        ("[work]\nlease_seconds = inf", "work.lease_seconds: expected a number <="),
        ("[api]\nca_file = '~nobody-known/ca.pem'", "no such path"),
        ("[kafka]\nservers = 'localhost:99999'", 'write servers as "host:port'),
        (
            "[kafka]\nservers = 'localhost:1'\nreplication = 0",
            "kafka.replication: expected a whole number >= 1",
        ),
        (services().replace("[s3]", "[s3]\nbucket_prefix = 'Acme_Scans'"), "write bucket_prefix in a-z"),
        (services().replace("[s3]", f"[s3]\nbucket_prefix = '{'a' * 48}'"), "shorten s3.bucket_prefix"),
        (services().replace("[s3]", "[s3]\nregion = 'EU (Frankfurt)'"), "write region as"),
        pytest.param("a = " + "[" * 5000, "nested too deep", id="deep"),
        ("region = eu", "line 1"),
        ("region = 'eu'".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_names_the_key_and_the_fix(load, text, said):
    with pytest.raises(SetupError, match=re.escape(said)) as refused:
        load(text)
    assert "scanledger.toml" in str(refused.value)
    assert "hush" not in str(refused.value)


def test_a_file_as_windows_saves_it_gives_the_same_settings(load):
    text = f"region = 'eu'  # Zürich\n{services()}"
    assert load("\ufeff" + text.replace("\n", "\r\n").rstrip()) == load(text)


def test_a_variable_overrides_the_file_and_is_named_in_a_mistake(load, monkeypatch):
    monkeypatch.setenv("SCANLEDGER__LIMITS__PAGES", "7")
    assert load("[limits]\npages = 3").settings.limits.pages == 7
    monkeypatch.setenv("SCANLEDGER__LIMITS__PAGE", "7")
    with pytest.raises(SetupError, match=r"SCANLEDGER__ variables.*Did you mean `pages`"):
        load("")


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "127.8.0.1", "[::1]"])
def test_on_loopback_nobody_has_to_speak_of_tls(load, host):
    site = load(services(host) + f"[schema_registry]\nurl = 'http://{host}:8081'").site()
    assert (site.kafka.tls, site.s3.tls) == (False, False)
    assert "sslmode" not in site.postgres.url


@pytest.mark.parametrize(
    "host", ["0.0.0.0", "::", "localhost.invalid", "127.0.0.1.invalid:80", "192.0.2.1", ""]
)
def test_only_loopback_counts_as_loopback(host):
    assert not is_loopback(host)


def test_off_loopback_every_service_gets_tls(load):
    site = load(services()).site()
    assert (site.kafka.tls, site.s3.tls) == (True, True)
    assert conninfo_to_dict(site.postgres.url)["sslmode"] == "verify-full"


def test_one_far_host_among_near_ones_is_enough(load):
    site = load(services("localhost", f"?host={FAR}").replace(":9092", f":9092,{FAR}:9092")).site()
    assert site.kafka.tls
    assert conninfo_to_dict(site.postgres.url)["sslmode"] == "verify-full"


@pytest.mark.parametrize(
    "text",
    [
        "[api]\nhost = '0.0.0.0'",
        f"[api]\nurl = 'http://{FAR}'",
        f"[schema_registry]\nurl = 'http://{FAR}'",
        f"[oidc]\nissuer = 'http://{FAR}'\naudience = 'a'",
        f"[regions.eu]\nurl = 'http://{FAR}'\ntoken_file = 't'",
        services(options="?sslmode=prefer"),
    ],
)
def test_plain_text_off_loopback_must_be_asked_for(load, text):
    with pytest.raises(SetupError, match="tls = false"):
        load(text)
    load(f"{text}\ntls = false")


def test_tls_can_be_turned_off_for_each_service(load):
    site = load(re.sub(r"(\[\w+\])", r"\1\ntls = false", services())).site()
    assert (site.kafka.tls, site.s3.tls, "sslmode" in site.postgres.url) == (False, False, False)


def test_an_authority_lies_in_the_home_and_turns_tls_on(load, tmp_path):
    home = load(re.sub(r"(\[\w+\])", r"\1\nca_file = 'our ca.pem'", services("localhost")))
    with pytest.raises(SetupError, match=r"kafka\.ca_file .* is not a PEM file"):
        home.site()
    (authority := tmp_path / "our ca.pem").write_text("-----BEGIN CERTIFICATE-----")
    site = home.site()
    assert (site.kafka.tls, site.s3.tls, site.kafka.ca_file) == (True, True, str(authority))
    assert conninfo_to_dict(site.postgres.url)["sslrootcert"] == str(authority)


def test_printing_the_settings_shows_no_secret(load):
    assert "hush" not in repr(load(services().replace("[s3]", "username = 'a'\npassword = 'hush'\n[s3]")))


def test_many_first_commands_at_once_make_one_home(tmp_path, monkeypatch):
    monkeypatch.setenv("SCANLEDGER_HOME", str(tmp_path / "home"))
    with ThreadPoolExecutor(8) as pool:
        assert len({home.settings.region for home in pool.map(Home.create, "abcdefgh")}) == 1


def test_the_reference_has_every_setting():
    reference = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    sections = {text.split()[0].strip("`[]"): text for text in reference.split("\n## ")}
    tables = {"regions.NAME": Peer}
    for field in msgspec.structs.fields(Settings):
        kind = (*get_args(field.type), field.type)[0]
        if hasattr(kind, "__struct_fields__"):
            tables[field.name] = kind
        else:
            assert re.search(rf"`\[?{field.name}\b", reference), field.name
    for name, kind in tables.items():
        assert [key for key in kind.__struct_fields__ if f"`{key}`" not in sections[name]] == [], name


def test_reading_the_settings_imports_nothing_heavy():
    code = "import sys, scanledger.home; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    heavy = {"confluent_kafka", "psycopg", "minio", "jwt", "httpx", "cryptography", "numpy", "pydantic"}
    assert heavy.isdisjoint(loaded.split())
