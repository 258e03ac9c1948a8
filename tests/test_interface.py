"""A program written against an earlier release keeps working."""

from pathlib import Path

from tests import interface

PROMISED = set((Path(__file__).parent / "fixtures" / "interface.txt").read_text().splitlines())


def test_nothing_that_was_promised_is_gone_or_has_moved():
    assert PROMISED - set(interface.lines()) == set()


def test_nothing_is_public_by_accident():
    """If it is meant, add its line to the fixture, and show it in the manual."""
    assert set(interface.lines()) - PROMISED == set()
