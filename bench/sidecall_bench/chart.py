"""A bar chart as SVG, on a logarithmic scale: the peers are two orders of magnitude apart."""

import math
from collections.abc import Mapping
from html import escape

WIDTH, LABELS, ROW, TOP = 720, 230, 28, 48


def draw(title: str, bars: Mapping[str, float]) -> str:
    height = TOP + ROW * len(bars) + 28
    scale = (WIDTH - LABELS - 70) / math.log(2 * max(bars.values()))
    shapes = [f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>']
    shapes.append(f'<text x="16" y="26" font-weight="600">{escape(title)}</text>')
    for row, (name, value) in enumerate(sorted(bars.items(), key=lambda bar: bar[1])):
        top, length = TOP + row * ROW, max(2.0, math.log(2 * value) * scale)
        colour = "#0b7261" if name.startswith("sidecall") else "#9aa3ab"
        shapes.append(f'<text x="{LABELS - 10}" y="{top + 14}" text-anchor="end">{escape(name)}</text>')
        shapes.append(f'<rect x="{LABELS}" y="{top}" width="{length:.0f}" height="19" rx="2" fill="{colour}"/>')
        shapes.append(f'<text x="{LABELS + length + 6:.0f}" y="{top + 14}">{value:.1f}×</text>')
    shapes.append(f'<text x="{LABELS}" y="{height - 10}" fill="#667">Logarithmic scale. Shorter is better.</text>')
    style = 'font-family="system-ui, sans-serif" font-size="13" fill="#1c2328"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" {style}>'
    return "\n".join([opening, *shapes, "</svg>\n"])
