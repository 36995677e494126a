import resource
from contextlib import closing

import pytest

from scanledger.processors.steps import Desk


def test_a_disk_that_fills_during_the_last_write_is_an_error_and_not_a_shorter_file(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with closing(Desk(None, None, tmp_path)) as desk, pytest.raises(OSError, match="too large"):
        scratch = desk.blank()
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
        try:
            scratch.writelines([bytes(4000), bytes(4000)])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
