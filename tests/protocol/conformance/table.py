#!/usr/bin/env python3
"""Ties the requirements in docs/reference/conformance.tsv to the tests that say that they cover them.

Rewrites that file's `tests` column and the summary in docs/reference/conformance.md.
With --check it only compares.
"""

import argparse
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import astuple, dataclass, fields
from itertools import dropwhile
from pathlib import Path

STATUSES = ("met", "partly met", "unmet", "not offered")
ENGINE_ROLES = ("requester", "responder", "both")
SUMMARY = re.compile(r"(?<=<!-- begin summary -->\n).*(?=<!-- end summary -->)", re.DOTALL)
COMMENT = re.compile(r"\s*(?://|#) Covers R\d")
COVERS = re.compile(r"\s*(?://|#) Covers (R[\d.]+-\d+(?:, R[\d.]+-\d+)*)\.")
GOOGLE_TEST = re.compile(r"TEST(?:_F|_P)?\((\w+),\s*(\w+)\)")
PYTHON_TEST = re.compile(r"(?:\s*@.*\n)*\s*def (test\w*)")
PYTHON_CLASS = re.compile(r"^class (\w+)", re.MULTILINE)


@dataclass
class Row:
    id: str
    section: str
    level: str
    role: str
    requirement: str
    status: str
    note: str
    tests: str


def read_rows(path: Path, problems: list[str]) -> list[Row]:
    rows = []
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines()[1:], 2):
        cells = line.split("\t")
        missing = len(fields(Row)) - len(cells)  # editors strip trailing tabs
        if missing < 0:
            problems.append(f"{path}:{number}: too many columns")
        else:
            rows.append(Row(*cells, *[""] * missing))
    return rows


def name_of_test(before: str, after: str) -> str | None:
    """The test that starts the text after a comment."""
    if match := GOOGLE_TEST.match(after):
        return f"{match[1]}.{match[2]}"
    if match := PYTHON_TEST.match(after):
        classes = PYTHON_CLASS.findall(before) if after.startswith(" ") else []
        return ".".join([*classes[-1:], match[1]])
    return None


def find_ties(folder: Path, problems: list[str]) -> Iterator[tuple[str, str, str]]:
    """Yields a requirement's id, a test's name and the place of the comment."""
    for path in sorted([*folder.rglob("*.cpp"), *folder.rglob("*.py")]):
        lines = path.read_text(encoding="utf-8").splitlines()
        for index, line in enumerate(lines):
            if not COMMENT.match(line):
                continue
            place = f"{path}:{index + 1}"
            ids = COVERS.fullmatch(line)
            test = name_of_test("\n".join(lines[:index]), "\n".join(dropwhile(COMMENT.match, lines[index:])))
            if ids and test:
                yield from ((requirement, test, place) for requirement in ids[1].split(", "))
            else:
                problems.append(f"{place}: expected 'Covers ID, ID.' on one line, directly above a test")


def tie(rows: list[Row], folder: Path, problems: list[str]) -> None:
    tests: dict[str, set[str]] = {row.id: set() for row in rows}
    for requirement, test, place in find_ties(folder, problems):
        if requirement in tests:
            tests[requirement].add(test)
        else:
            problems.append(f"{place}: there is no requirement {requirement}")
    for row in rows:
        row.tests = " ".join(sorted(tests[row.id]))
        if row.status not in STATUSES:
            problems.append(f"{row.id}: its status must be one of: {', '.join(STATUSES)}")
        elif not row.note and row.status != "met":
            problems.append(f"{row.id}: it is {row.status}, but no note says why")
        elif not row.note and not row.tests:
            problems.append(f"{row.id}: it has neither a test nor a note that says why not")


def table(header: list[str], body: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *body])


def summary(rows: list[Row]) -> str:
    engine = [row for row in rows if row.role in ENGINE_ROLES]
    groups = {f"requester and responder: {level}": [row for row in engine if row.level == level]
              for level in ("must", "should", "may")}
    groups |= {role: [row for row in rows if row.role == role] for role in ("api", "controller", "switch")}
    totals = []
    for name, group in groups.items():
        counts = Counter(row.status for row in group)
        tested = sum(bool(row.tests) for row in group)
        numbers = [len(group), *(counts[status] for status in STATUSES), tested]
        totals.append([name, *map(str, numbers)])

    shortfalls = defaultdict(list)
    for row in engine:
        if row.status != "met" and row.level != "may":
            shortfalls[row.level, row.status, row.note].append(row.id)
    return "\n".join([
        table(["rows", "all", *STATUSES, "with a test"], totals),
        "## Where the requester and responder fall short\n",
        table(["rows", "level", "status", "why"],
              [[", ".join(shortfalls[key]), *key] for key in sorted(shortfalls)])])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the files are out of date")
    parser.add_argument("--root", type=Path, default=Path(__file__).resolve().parents[3], help="repository")
    arguments = parser.parse_args()
    data, page = (arguments.root / "docs/reference" / name for name in ("conformance.tsv", "conformance.md"))

    problems: list[str] = []
    rows = read_rows(data, problems)
    tie(rows, arguments.root / "tests", problems)
    page_text, summaries = SUMMARY.subn(lambda _: summary(rows), page.read_text(encoding="utf-8"))
    if summaries != 1:
        problems.append(f"{page}: the comments that mark the summary are missing")
    lines = [tuple(field.name for field in fields(Row)), *map(astuple, rows)]
    texts = {data: "".join("\t".join(line) + "\n" for line in lines), page: page_text}

    for path, text in texts.items() if not problems else ():
        if not arguments.check:
            path.write_text(text, encoding="utf-8")
        elif path.read_text(encoding="utf-8") != text:
            problems.append(f"{path} is out of date. Run: python3 tests/protocol/conformance/table.py")
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
