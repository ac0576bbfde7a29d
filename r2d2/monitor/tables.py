"""Rows as a table of plain text."""

import json
from typing import Any

import numpy as np

Row = dict[str, Any]


def as_text(rows: list[Row]) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.4g}"
        return value if isinstance(value, str) and value.isprintable() else json.dumps(value)

    lines = [list(map(cell, row)) for row in [rows[0], *(x.values() for x in rows)]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def percent(share: float) -> str:
    """With as many digits as it takes to tell it from 0% and 100%, and at least three."""
    digits = 3
    while share != 1 and float(text := f"{100 * share:.{digits}g}") == 100 and digits < 17:
        digits += 1
    return "100%" if share == 1 else f"{np.format_float_positional(float(text), trim='-')}%"
