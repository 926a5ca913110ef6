import warnings

import pytest

from tiffin.errors import ExpiredFeaturesWarning

from .repository import Repository


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path)


@pytest.fixture(autouse=True)
def expired_values_are_expected():
    warnings.simplefilter("ignore", ExpiredFeaturesWarning)
