import contextlib

import pytest

from tests.analysis.bench import Bench
from tests.browser.projects import RUNTIMES


@pytest.fixture(scope="package", params=RUNTIMES)
def bench(request, tmp_path_factory):
    with contextlib.closing(Bench(tmp_path_factory.mktemp("bench"), request.param)) as bench:
        yield bench


@pytest.fixture(params=RUNTIMES)
def own_bench(request, tmp_path):
    """For a test that changes the code, or costs the worker its life."""
    with contextlib.closing(Bench(tmp_path, request.param)) as bench:
        yield bench
