import warnings

import pytest

from tiffin.errors import ExpiredFeaturesWarning

from .repository import Repository


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path)


@pytest.fixture(params=["embedded", pytest.param("redis", marks=pytest.mark.redis)])
def served(request, repo):
    """A repository, once on each online store that holds windows."""
    if request.param == "redis":
        address = request.getfixturevalue("redis").address
        repo.store = repo.open(online_store={"type": "redis", "connection_string": address})
    return repo


@pytest.fixture(autouse=True)
def expired_values_are_expected():
    warnings.simplefilter("ignore", ExpiredFeaturesWarning)
