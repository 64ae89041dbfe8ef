"""The pages on rewrites and ops say what the library does."""

import re

import pytest
from support.batch import Batch
from support.cli import ROOT

from support import op_page

# These only work together, and tests/python/sparse tests them so.
SPARSE = {
    "sites-as-given",
    "strided-sites-as-marks",
    "rulebook-as-tables",
    "sparse-conv-as-gathers",
    "scatter-dense-as-gather",
}


@pytest.fixture(scope="module")
def fidelities():
    with Batch() as batch:
        return dict(word.split(":") for word in batch("rewrites").words)


def test_each_rewrite_is_documented_with_its_fidelity(fidelities):
    rows = re.findall(r"^\| `([a-z0-9-]+)` \| ([a-z -]+) \| .+ \|$", (ROOT / "docs/rewrites.md").read_text(), re.M)
    assert sorted(rows) == sorted(
        (name, fidelity.removeprefix("equal up to ")) for name, fidelity in fidelities.items()
    )


def test_each_rewrite_has_a_property_test(fidelities):
    tests = "".join(path.read_text() for path in (ROOT / "tests/unit/legalize").glob("*_test.cpp"))
    assert [name for name in fidelities if name not in SPARSE and f'"{name}"' not in tests] == []


def test_the_page_of_ops_is_current():
    assert op_page.PAGE.read_text() == op_page.page(), "run scripts/op-page"
