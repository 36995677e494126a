"""The `scanledger` command. Only the parser is imported until a command is chosen, so that it starts fast."""

import os
import sys
from pkgutil import resolve_name

from scanledger.cli.parser import build_parser

COULD_NOT_RUN = 2


def main() -> None:
    arguments = build_parser().parse_args(sys.argv[1:] or ["--help"])
    if (url := getattr(arguments, "url", None)) is not None:
        os.environ["SCANLEDGER_URL"] = url or "?"  # an empty shell variable must not fall back to this home
    import logging

    from scanledger.cli.output import complain
    from scanledger.schemas.denial import Denied
    from scanledger.services import Outage, SetupError
    from scanledger.stack import StackError

    logging.getLogger().addHandler(logging.NullHandler())  # failures are reported once, in words
    try:
        status = resolve_name(f"{__name__}.{arguments.run}")(arguments)
        sys.stdout.flush()
    except Denied as denied:
        complain(str(denied))
        status = COULD_NOT_RUN if denied.problem.status == 401 else 1
    except (Outage, SetupError, StackError) as error:
        complain(str(error))
        status = COULD_NOT_RUN
    except BrokenPipeError:
        os._exit(141)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        status = COULD_NOT_RUN
    except KeyboardInterrupt:
        os._exit(130)  # threads may be waiting on the server, and nothing here needs an orderly end
    sys.exit(status)
