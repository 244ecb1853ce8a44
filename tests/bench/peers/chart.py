"""Draws each workload's lead in run time as a bar on a logarithmic axis."""

from __future__ import annotations

from html import escape
from math import log2
from pathlib import Path

ROW, TOP, PARITY, PER_DOUBLING = 22, 40, 230, 90


def write_chart(path: Path, leads: dict[str, float], threads: str) -> None:
    bottom = TOP + ROW * len(leads)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{bottom + 30}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="10" y="22" font-weight="bold">Times faster than the best peer ({escape(threads)} threads)</text>',
    ]
    for doublings in range(6):
        x = PARITY + PER_DOUBLING * doublings
        parts.append(f'<path d="M{x} {TOP - 4}V{bottom}" stroke="{"#ddd" if doublings else "black"}"/>')
        parts.append(f'<text x="{x}" y="{bottom + 18}" text-anchor="middle">{2**doublings}x</text>')
    for row, (name, lead) in enumerate(leads.items()):
        y, end = TOP + ROW * row, PARITY + PER_DOUBLING * log2(lead)
        colour = "#3b74b8" if lead >= 1 else "#c0504d"
        parts.append(f'<text x="10" y="{y + 13}">{escape(name)}</text>')
        parts.append(f'<path d="M{PARITY} {y + 8}H{end:.0f}" stroke="{colour}" stroke-width="15"/>')
        parts.append(f'<text x="{max(end, PARITY) + 5:.0f}" y="{y + 13}">{lead:.2f}</text>')
    path.write_text("\n".join([*parts, "</svg>\n"]))
