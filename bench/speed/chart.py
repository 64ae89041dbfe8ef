"""Draws the README's chart: a panel for each peer, and in it a bar for each model."""

import math
from collections.abc import Iterator

LABELS, PANEL, LONGEST_BAR, ROW, TOP = 100, 220, 160, 26, 58


def elements(ratios: dict[str, dict[str, float]]) -> Iterator[str]:
    names = dict.fromkeys(name for by_model in ratios.values() for name in by_model)
    largest = max(ratio for by_model in ratios.values() for ratio in by_model.values())
    width, height = LABELS + PANEL * len(ratios), TOP + ROW * len(names) + 10
    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" style="font: 13px sans-serif">'
    yield '<rect width="100%" height="100%" fill="white"/>'
    yield '<text x="10" y="22" font-weight="bold">How many times faster opfit converts (logarithmic bars)</text>'
    for row, name in enumerate(names):
        yield f'<text x="10" y="{TOP + ROW * row + 14}">{name}</text>'
    for column, (peer, by_model) in enumerate(ratios.items()):
        left = LABELS + PANEL * column
        yield f'<text x="{left}" y="{TOP - 10}" fill="#555">than {peer}</text>'
        for row, name in enumerate(names):
            if name in by_model:
                length, top = round(LONGEST_BAR * math.log(max(by_model[name], 1), largest)), TOP + ROW * row
                yield f'<rect x="{left}" y="{top}" width="{length}" height="18" fill="#2b6cb0"/>'
                yield f'<text x="{left + length + 6}" y="{top + 14}">{by_model[name]:.0f}×</text>'
    yield "</svg>\n"


def chart(ratios: dict[str, dict[str, float]]) -> str:
    return "\n".join(elements(ratios))
