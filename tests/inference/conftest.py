import json
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def further():
    """Written by further_answers.R."""
    return json.loads(Path(__file__).with_name("further_answers.json").read_text(encoding="utf-8"))
