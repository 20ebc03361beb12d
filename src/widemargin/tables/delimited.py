"""Numeric CSV: which columns are the features, and which is the target."""

import unicodedata

import numpy as np

from widemargin.tables.grid import MISSING, Grid
from widemargin.tables.table import Schema, Table

_ROW_NUMBER_NAMES = {"", "id", "index", "unnamed: 0"}


def _key(name: str) -> str:
    return " ".join(name.casefold().split())


def _find(name: str, names: list[str]) -> int | None:
    """An exact match wins over one that differs in letter case or spacing."""
    matches = [column for column, each in enumerate(names) if each == name] or [
        column for column, each in enumerate(names) if _key(each) == _key(name)
    ]
    if len(matches) > 1:
        raise ValueError(f"{len(matches)} columns are named {name!r}. Rename all but one")
    return matches[0] if matches else None


def read_training_csv(text: str, target: str | None) -> Table:
    grid, notes = Grid.parse(text), []
    if grid.width < 2:
        raise ValueError(
            "it has one column. Expected LIBSVM lines (label index:value ...), or columns that are "
            "separated by commas, semicolons or tabs"
        )
    named = None if target is None else _find(unicodedata.normalize("NFC", target), grid.rows[0])
    if target is None:
        column = grid.width - 1
    elif named is not None and (not target.isdecimal() or grid.starts_with_names(named)):
        column = named
    elif target.isdecimal() and 1 <= int(target) <= grid.width:
        column, named = int(target) - 1, None
    else:
        raise ValueError(
            f"--target {target!r} is neither a number from 1 to {grid.width} nor a name in the "
            f"first row ({', '.join(map(repr, grid.rows[0][:20]))})"
        )
    if named is not None or grid.starts_with_names(column):
        grid.take_header()
    else:
        notes.append("The first row is data, not a header.")
    if target is None:
        notes.append(f"The target is the last one, {grid.title(column)}; --target picks another.")
    features = [each for each in range(grid.width) if each != column]
    if grid.names:
        for each in [each for each in features if _key(grid.names[each]) in _ROW_NUMBER_NAMES]:
            if len(set(grid.cells(each))) in (1, len(grid.rows)):
                features.remove(each)
                notes.append(f"Left out {grid.title(each)}, which only tells the rows apart.")
        for each in features:
            _find(grid.names[each], grid.names)
    if not features:
        raise ValueError("it has no column to learn from")
    schema = Schema("csv", np.array(features), grid.names, column)
    return Table(grid.matrix(features), grid.labels(column), schema, tuple(notes))


def _columns_by_name(grid: Grid, names: list[str], schema: Schema) -> tuple[list[int], int | None]:
    grid.take_header()
    found = [_find(names[each], grid.names or []) for each in schema.features]
    if None in found:
        lacking = [
            names[each] for each, at in zip(schema.features, found, strict=True) if at is None
        ]
        raise ValueError(f"it lacks the model's column(s) {', '.join(map(repr, lacking))}")
    target = _find(names[schema.target or 0], grid.names or [])
    return [each for each in found if each is not None], target


def _columns_by_position(grid: Grid, schema: Schema) -> tuple[list[int], int | None]:
    n_features = len(schema.features)
    n_columns = len(schema.names) if schema.names else n_features + 1
    if grid.width == n_columns:
        return schema.features.tolist(), schema.target
    if grid.width == n_features:
        return list(range(n_features)), None
    raise ValueError(
        f"it has {grid.width} column(s), but the model takes {n_features} features, or all "
        f"{n_columns} columns of its training file"
    )


def read_prediction_csv(text: str, schema: Schema) -> Table:
    """Columns are matched by name where both files have a header, and else by position."""
    grid, names = Grid.parse(text), schema.names
    first = set(map(_key, grid.rows[0]))
    has_all_names = names and all(_key(names[each]) in first for each in schema.features)
    if names and (has_all_names or sum(map(grid.is_text, grid.rows[0])) > 1):
        features, target = _columns_by_name(grid, names, schema)
    else:
        features, target = _columns_by_position(grid, schema)
        if grid.starts_with_names(target):
            if names:
                features, target = _columns_by_name(grid, names, schema)
            else:
                grid.take_header()
    labels = None if target is None else grid.cells(target)
    if labels and any(label.casefold() in MISSING for label in set(labels)):
        labels = None
    return Table(grid.matrix(features), labels, schema)
