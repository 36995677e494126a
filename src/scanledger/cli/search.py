"""Searching the archive, and previewing a file."""

from argparse import Namespace

from scanledger import files
from scanledger.cli.connect import connect
from scanledger.cli.output import plain, print_json, remark
from scanledger.home import Home
from scanledger.producers.client import Client
from scanledger.schemas.search import MOST_HITS, Hit, Hits, Source
from scanledger.services import SetupError


def search(arguments: Namespace) -> int:
    """Like grep, it exits with 1 when nothing is found."""
    query = " ".join(arguments.words).encode(errors="replace").decode()
    found = _gather(connect(Home.load(), arguments.tenant), query, arguments.limit)
    if arguments.json:
        print_json(found)
    else:
        for hit in found.hits:
            _print_hit(hit)
        if found.next or not found.hits:
            remark("There are more. Raise --limit, or add a word." if found.next else "Nothing was found.")
    if found.catching_up:
        remark("The index is still catching up, so some hits may be missing.")
    return 0 if found.hits else 1


def _gather(client: Client, query: str, limit: int) -> Hits:
    found = Hits((), None, catching_up=False)
    while True:
        most = min(MOST_HITS, limit - len(found.hits))
        body = {"q": query, "tenant": client.tenant, "limit": most, "after": found.next}
        page = client.call("POST", "/v1/search", Hits, body=body)
        found = Hits(found.hits + page.hits, page.next, found.catching_up or page.catching_up)
        if not found.next or len(found.hits) >= limit:
            return found


def _print_hit(hit: Hit) -> None:
    print(f"{hit.document}  revision {hit.revision}  {hit.job}")
    for match in hit.matches:
        where = {Source.TEXT: f"page {match.page}", Source.BARCODE: f"page {match.page}, barcode"}
        print(f"  {where.get(match.source, match.source)}: {plain(match.snippet)}")


def preview(arguments: Namespace) -> None:
    if arguments.out.exists() and arguments.out.samefile(arguments.file):
        raise SetupError("--out is the file itself. Name another.")
    png = connect(Home.load(), arguments.tenant).preview(arguments.file, arguments.page, arguments.profile)
    files.write(arguments.out, png)
    if arguments.json:
        print_json({"page": arguments.page, "file": plain(arguments.out)})
