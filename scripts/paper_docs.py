#!/usr/bin/env python3
"""Remakes the results in docs/reference/paper.md, and its picture, from `mrc paper --json` on stdin."""

import json
import sys
from html import escape
from pathlib import Path
from textwrap import fill
from typing import Any

DOCS = Path(__file__).resolve().parents[1] / "docs"
BEGIN, END = "<!-- results -->\n", "<!-- end of results -->\n"

WIDTH, LEFT, FULL_BAR, TOP, ROW, BAR = 760, 218, 470, 104, 52, 19
GREY = 'fill="#59636e"'
NOTES = ["32 GPUs with 800 Gb/s each, for three steps; the fault strikes in the first. MRC: 8 planes, 1 QP.",
         "RoCE: 1 plane, 16 QPs, the best of three congestion settings. From: mrc paper failures"]
COLOURS = {"MRC": "#1f6fd0", "RoCE": "#d9730d"}


def results_text(result: Any) -> str:
    table = ["| experiment | figure | published | simulated | verdict |", "| --- | --- | --- | --- | --- |"]
    causes = []
    for experiment in result["experiments"]:
        name = f"`{experiment['name']}` ({experiment['source']})"
        for index, claim in enumerate(experiment["claims"]):
            verdict = "**differs**" if claim["verdict"] == "differs" else claim["verdict"]
            cells = ["" if index else name, claim["what"], claim["published"], claim["simulated_text"]]
            table.append("| " + " | ".join([*cells, verdict]) + " |")
        explained: dict[str, str] = {}
        for claim in experiment["claims"]:
            if claim["likely_cause"]:
                explained.setdefault(claim["likely_cause"], claim["what"])
        for cause, what in explained.items():
            causes.append(fill(f"- `{experiment['name']}`, \"{what}\". {cause}", 120, subsequent_indent="  "))
    heading = "### Likely causes of the differences"
    return "\n".join([result["answer"], "", *table, "", heading, "", *causes, ""])


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words, quote=False)}</text>'


def bar(y: float, transport: str, percent: float) -> list[str]:
    colour = COLOURS[transport]
    if percent == 0:
        return [text(LEFT + 7, y + 14, f"{transport}: the job dies", 'fill="#b3261e" font-weight="600"')]
    length = FULL_BAR * percent / 100
    return [f'<rect x="{LEFT}" y="{y}" width="{length:.1f}" height="{BAR}" rx="2" fill="{colour}"/>',
            text(LEFT + 7, y + 14, transport, 'fill="#fff" font-size="12" font-weight="600"'),
            text(LEFT + length + 7, y + 14, f"{percent:.0f}%")]


def picture(failures: Any) -> str:
    rows: dict[str, dict[str, float]] = {}
    for claim in failures["claims"]:
        fault, transport = claim["what"].rsplit(": ", 1)
        rows.setdefault(fault, {})[transport] = claim["simulated"]
    bottom = TOP + ROW * len(rows)
    # The card is opaque, so that it reads the same on a light page and on a dark one.
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 52}" width="{WIDTH}" '
             'font-family="system-ui, sans-serif" font-size="14" fill="#1f2328" role="img">',
             "<title>Training throughput under MRC and under RoCE, for each kind of failure</title>",
             f'<rect x=".5" y=".5" width="{WIDTH - 1}" height="{bottom + 51}" rx="8" '
             'fill="#fff" stroke="#d1d9e0"/>',
             text(24, 40, "MRC or RoCE, and what do failures cost?", 'font-size="21" font-weight="700"'),
             text(24, 66, "Steps a second of a simulated training job, as a share of healthy MRC", GREY)]
    for index, (fault, percents) in enumerate(rows.items()):
        y = TOP - 12 + ROW * index
        parts.append(text(LEFT - 12, y + BAR + 5, fault, 'text-anchor="end"'))
        for position, (transport, percent) in enumerate(percents.items()):
            parts += bar(y + position * (BAR + 2), transport, percent)
    for index, note in enumerate(NOTES):
        parts.append(text(24, bottom + 12 + 18 * index, note, f'font-size="12" {GREY}'))
    return "\n".join([*parts, "</svg>", ""])


def main() -> None:
    result = json.load(sys.stdin)
    by_name = {experiment["name"]: experiment for experiment in result.get("experiments", [])}
    if not result["ok"] or result["not_run"]:
        sys.exit("give this the output of a whole run: mrc paper --long --json")
    manual = DOCS / "reference/paper.md"
    before, rest = manual.read_text().split(BEGIN)
    manual.write_text(before + BEGIN + results_text(result) + END + rest.split(END)[1])
    (DOCS / "images/mrc-and-roce.svg").write_text(picture(by_name["failures"]))


if __name__ == "__main__":
    main()
