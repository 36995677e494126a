"""Rewrite the pins of the programs that Scanledger installs: `python scripts/pin_programs.py [NAME...]`.

Pinning Kafka needs Maven on the PATH. Users need neither this script nor Maven.
"""

import asyncio
import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

import rattler

from scanledger.stack.installer import Pin
from scanledger.stack.programs import PINS

CONDA = {
    "java": "openjdk 25.*",
    "minio": "minio-server",
    "poppler": "poppler",
    "docker-compose": "docker-compose",
    "postgresql": "postgresql 18.*",
    "seaweedfs": "seaweedfs",
    "tesseract": "tesseract 5.*",
    "verapdf": "verapdf",
}
# A broker draws nothing, so it needs none of the JDK's fonts, sound and X11 libraries.
ONLY = {"java": {"openjdk", "libgcc", "libstdcxx", "libzlib"}}
KAFKA = ["org.apache.kafka:kafka_2.13:4.4.0", "org.apache.logging.log4j:log4j-slf4j-impl:2.25.5"]
OLDEST_SYSTEM = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"}


def solve_conda(name: str) -> list[Pin]:
    system = [
        rattler.GenericVirtualPackage(rattler.PackageName(key), rattler.Version(v), rattler.BuildString("0"))
        for key, v in OLDEST_SYSTEM.items()
    ]
    solving = rattler.solve(
        ["conda-forge"], [CONDA[name]], platforms=["linux-64", "noarch"], virtual_packages=system
    )
    pins = [conda_pin(record) for record in asyncio.run(solving)]
    return [pin for pin in pins if name not in ONLY or pin.name in ONLY[name]]


def conda_pin(record: rattler.RepoDataRecord) -> Pin:
    assert record.size and record.sha256
    kind = "conda" if record.file_name.endswith(".conda") else "tar.bz2"
    name, version, build = record.file_name.removesuffix(f".{kind}").rsplit("-", 2)
    return Pin(record.subdir, name, version, build, kind, record.size, record.sha256.hex())


def solve_kafka() -> list[Pin]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pom.xml").write_text(pom())
        options = ["-DincludeScope=runtime", "-DoutputFile=jars", "-DoutputAbsoluteArtifactFilename"]
        subprocess.run(
            ["mvn", "-q", "--strict-checksums", "dependency:list", *options], cwd=folder, check=True
        )
        return [jar_pin(line) for line in Path(folder, "jars").read_text().splitlines() if ":jar:" in line]


def pom() -> str:
    coordinate = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
    needs = "".join(f"<dependency>{coordinate.format(*jar.split(':'))}</dependency>" for jar in KAFKA)
    head = "<modelVersion>4.0.0</modelVersion>" + coordinate.format("scanledger", "pins", "1")
    return f"<project>{head}<dependencies>{needs}</dependencies></project>"


def jar_pin(line: str) -> Pin:
    group, name, _, version, _, path = line.split()[0].split(":")
    data = Path(path).read_bytes()
    return Pin(group, name, version, "-", "jar", len(data), hashlib.sha256(data).hexdigest())


if __name__ == "__main__":
    for program in sys.argv[1:] or [*CONDA, "kafka"]:
        solved = solve_kafka() if program == "kafka" else solve_conda(program)
        lines = [("#", *Pin._fields), *sorted(solved)]
        (PINS / f"{program}.txt").write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))
