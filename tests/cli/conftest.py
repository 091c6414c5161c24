import csv
from pathlib import Path

import pytest


@pytest.fixture
def rows():
    def read_rows(name):
        with Path(name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return read_rows
