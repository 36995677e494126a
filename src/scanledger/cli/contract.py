"""Writing the public contract to a folder."""

import re
from argparse import Namespace

from scanledger.cli.connect import connect_to, remote_url
from scanledger.cli.output import plain, print_json
from scanledger.schemas.asyncapi import Index, as_file, contract_files
from scanledger.services import SetupError


def export(arguments: Namespace) -> None:
    files = _served_at(url) if (url := remote_url()) else contract_files()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (arguments.folder / name).write_bytes(content)
    if arguments.json:
        return print_json(list(files))
    return print(f"Wrote {', '.join(files)} to {plain(arguments.folder)}")


def _served_at(url: str) -> dict[str, bytes]:
    with connect_to(url, patience=10) as client:
        index = client.call("GET", "/v1/contract", Index)
        names = [index.asyncapi, *(schema.file for schema in index.schemas)]
        if not all(re.fullmatch(r"\w[\w.]*", name) for name in names):
            raise SetupError("The server's contract names a file outside the folder.")
        return {name: as_file(client.call("GET", f"/v1/contract/{name}", dict)) for name in names}
