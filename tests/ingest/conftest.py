import pytest
from dicom_factory import Scan, Study


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.fixture
def scan():
    return Scan()
