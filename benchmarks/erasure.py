"""How long `scanledger erase` takes over a list of archived documents: `python -m benchmarks.erasure`."""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor

from benchmarks.common import born_digital, local_stack, timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[250, 1000])
    sizes = parser.parse_args().sizes
    with local_stack() as local, ThreadPoolExecutor(4) as pool:
        client, jobs = local.client(), list[str]()

        def archive() -> None:
            sources = ((born_digital(1, seed, lines=3), f"doc-{seed}") for seed in range(sum(sizes)))
            jobs.extend(pool.map(lambda one: client.submit(*one, metadata={"order": one[1]}).job, sources))
            assert all(client.wait(job).state == "archived" for job in jobs)

        print(
            f"Archived {sum(sizes)} one-page documents at {sum(sizes) / timed(archive):.1f} a second",
            flush=True,
        )
        for size in sizes:
            (listed := local.folder / "list").write_text("\n".join(jobs.pop() for _ in range(size)))
            lines = list[str]()
            seconds = timed(
                lambda listed=listed, lines=lines: lines.extend(
                    local.run("erase", "--list", listed, "--reason", "test", "--json").splitlines()
                )
            )  # type: ignore[misc]
            assert [json.loads(line)["state"] for line in lines] == ["erased"] * size
            print(f"Erased {size} in {seconds:.1f} s, {seconds / size * 1000:.0f} ms each", flush=True)


if __name__ == "__main__":
    main()
