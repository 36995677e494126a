"""One set of services for the whole run, and one plane on it that tests share, each with its own tenant."""

from contextlib import ExitStack, closing

import pytest
from e2e.harness import Deployment

from scanledger import stack

SHARED_SETTINGS = """
[limits]
megabytes = 300

[profiles.plain]
renditions = ["original"]

[profiles.claim]
required_fields = [{ name = "claim", pattern = 'CLM-\\d{5}' }]

[profiles.wary]
thresholds = { doubtful_below = 1 }

[profiles.previews]
renditions = ["ocr", "thumbnails", "page-images"]

[profiles.report]
public_fields = ["period"]
metadata_schema = { type = "object", required = ["period"] }

[policies.brief]
source = { maximum_days = 0 }
promoted = { maximum_days = 0 }

[policies.copy-only]
source = { owner = "privacy", maximum_days = 0 }

[policies.seven-years]
source = { owner = "legal", trigger = "original-date", minimum_days = 2557 }

[policies.a-moment]
source = { minimum_days = 0.00005 }

[policies.elsewhere]
regions = ["elsewhere"]

[policies.open]
evaluation = true
"""


@pytest.fixture(scope="session")
def services(tmp_path_factory):
    home = tmp_path_factory.mktemp("services")
    try:
        yield stack.start(home)
    finally:
        stack.stop(home)


@pytest.fixture(scope="session")
def plane(services, tmp_path_factory):
    """Leave it healthy. A test that breaks things takes `deploy`."""
    with closing(Deployment(tmp_path_factory.mktemp("plane"), services, SHARED_SETTINGS)) as shared:
        yield shared.up()


@pytest.fixture
def tenant(plane):
    return plane.add_tenant()


@pytest.fixture
def client(plane, tenant):
    with plane.client(tenant) as connected:
        yield connected


@pytest.fixture
def deploy(services, tmp_path_factory):
    """Makes planes of the test's own. Call `up` on one to start it."""
    with ExitStack() as made:

        def make(settings="", **options):
            return made.enter_context(
                closing(Deployment(tmp_path_factory.mktemp("plane"), services, settings, **options))
            )

        yield make
