"""The comparisons as an SVG: one panel of bars for each, on a linear scale from zero."""

from collections.abc import Iterator, Sequence
from html import escape

from figures import Comparison, amount

COLUMNS = 3
PANEL_WIDTH, MARGIN = 330, 20
HEADING, ROW, BAR = 50, 22, 14
NAME_WIDTH, LONGEST_BAR = 120, 135
STYLE = """
    text { font: 13px Helvetica, Arial, sans-serif; fill: #24292f }
    .title { font-size: 15px; font-weight: bold }
    .note { font-size: 12px; fill: #656d76 }
    .ours text { font-weight: bold }
    .ours rect { fill: #0969da }
    .peer rect { fill: #afb8c1 }
"""
CAPTION = "One scripted server that answers at once: this measures harnesses, not models."


def chart(figures: Sequence[Comparison]) -> str:
    panel_height = HEADING + ROW * len(figures[0].values) + MARGIN
    width, height = COLUMNS * PANEL_WIDTH + MARGIN, -(-len(figures) // COLUMNS) * panel_height + 2 * MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">',
        f"<style>{STYLE}</style>",
        f'<rect width="{width}" height="{height}" rx="8" fill="white"/>',
    ]
    for number, figure in enumerate(figures):
        row, column = divmod(number, COLUMNS)
        corner = f"{MARGIN + column * PANEL_WIDTH} {MARGIN + row * panel_height}"
        lines += [f'<g transform="translate({corner})">', *_panel(figure), "</g>"]
    return "\n".join([*lines, f'<text class="note" x="{MARGIN}" y="{height - 14}">{CAPTION}</text>', "</svg>\n"])


def _panel(figure: Comparison) -> Iterator[str]:
    yield f'<text class="title" y="14">{escape(figure.title)}</text>'
    yield f'<text class="note" y="32">{figure.unit}; {"more" if figure.higher_is_better else "less"} is better</text>'
    for row, (name, value) in enumerate(figure.values.items()):
        top, length = HEADING - 6 + row * ROW, LONGEST_BAR * value / max(figure.values.values())
        yield (
            f'<g class="{"ours" if name.startswith("ossbridge") else "peer"}">'
            f'<text y="{top + BAR - 2}">{escape(name)}</text>'
            f'<rect x="{NAME_WIDTH}" y="{top}" width="{length:.1f}" height="{BAR}"/>'
            f'<text x="{NAME_WIDTH + length + 6:.1f}" y="{top + BAR - 2}">{amount(value)}</text></g>'
        )
