"""Nothing that has been released is removed, renamed or reordered."""

from pathlib import Path

import pytest
import surface


def keeps(released, current):
    def in_order(parts):
        return [part for part in parts if not part.startswith("-")]

    return set(released) <= set(current) and in_order(current)[: len(in_order(released))] == in_order(released)


@pytest.mark.parametrize(
    ("current", "is_kept"),
    [("a b c -y -x", True), ("a b -y", False), ("b a -x", False), ("a c b -x", False)],
)
def test_only_additions_at_the_end_are_allowed(current, is_kept):
    assert keeps(["a", "b", "-x"], current.split()) == is_kept


def test_the_released_surface_is_all_there():
    current = surface.current()
    released = [line.split(" | ") for line in Path(__file__).with_name("released.txt").read_text().splitlines()]
    assert released
    assert not [name for name, *parts in released if name not in current or not keeps(parts, current[name])]
