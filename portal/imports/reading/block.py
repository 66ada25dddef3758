"""Some rows read together, a column at a time, which leaves the loops to the interpreter's own `map` and `zip`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import TypeVar

from portal.imports.reading.fields import Column
from portal.imports.reading.values import CellError

Cell = TypeVar("Cell")
Value = TypeVar("Value")


class Block:
    def __init__(self, rows: Sequence[Sequence[str]], columns: Mapping[Column, int]) -> None:
        self.rows, self.columns = rows, columns
        self.faults: dict[int, list[str]] = defaultdict(list)
        """By a row's place in the block, all that is wrong with it."""
        self.notes: dict[str, list[int]] = defaultdict(list)
        """By note, the places of the rows that it applies to."""

    def cells(self, column: Column) -> list[str]:
        """Blanks stand for what a row or the file lacks."""
        if (index := self.columns.get(column)) is None:
            return [""] * len(self.rows)
        try:
            return list(map(itemgetter(index), self.rows))
        except IndexError:
            return [cells[index] if index < len(cells) else "" for cells in self.rows]

    def column(self, column: Column, read: Callable[[str], Value]) -> Sequence[Value | None]:
        return self.read(read, self.cells(column)) if column in self.columns else [read("")] * len(self.rows)

    def read(self, read: Callable[[Cell], Value], cells: Iterable[Cell]) -> list[Value | None]:
        """Reads one cell of each row. A fault is recorded, and leaves None."""
        values: list[Value | None] = []
        remaining = map(read, cells)
        while True:
            try:
                values.extend(remaining)  # It keeps the values before a fault, and `map` goes on after one.
                return values
            except CellError as error:
                self.faults[len(values)].append(str(error))
                values.append(None)
