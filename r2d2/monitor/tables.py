"""Rows as a table of plain text."""

import json
from typing import Any

Row = dict[str, Any]


def as_text(rows: list[Row]) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.4g}"
        return value if isinstance(value, str) and value.isprintable() else json.dumps(value)

    lines = [list(map(cell, row)) for row in [rows[0], *(x.values() for x in rows)]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
