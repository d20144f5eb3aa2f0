"""What the manual points to exists: pages, headings, source files, commands and their options."""

import os
import re
import subprocess
import unittest
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
PAGES = {path: path.read_text() for path in [*TOP.glob("*.md"), *TOP.glob("docs/**/*.md")]}
CODE_BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
GROUPS = "|".join(path.name for path in (TOP / "src").iterdir() if path.is_dir())
FOLDERS = r"src|include|tests|bench|cmake|docs|examples|python|scenarios|scripts|\.ci"


def prose_of(text):
    return CODE_BLOCK.sub("", text)


def anchors_of(text):
    headings = re.findall(r"^#+ (.*)", prose_of(text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(PAGES[page])):
        name, _, anchor = target.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def commands_of(text):
    """The words after each `mrc`, up to a comment, a pipe or another program."""
    lines = "\n".join(CODE_BLOCK.findall(text)).replace("\\\n", "").splitlines()
    for line in lines + re.findall(r"`(mrc [^`]*)`", prose_of(text)):
        for words in re.findall(r"(?:^|(?<=[ /]))mrc ([a-z-].*?)(?= -- | *[#|&;>]|$)", line):
            if not re.match(r"[a-z ]*:", words):  # a message, and not a command
                yield words.split()


def paths_of(text):
    """The files and folders that it names from the top, or from src/ as libraries are; some have a `*`."""
    for path in re.findall(rf"(?<![\w/.-])(?:{FOLDERS})/[\w/.*-]*", text):
        yield path.rstrip("./")
    for library in re.findall(rf"`((?:{GROUPS})/[\w/.]+)`", text):
        yield f"src/{library}"


class Manual(unittest.TestCase):
    def test_links_lead_somewhere(self):
        dead = [f"{page.name}: {target.name}#{anchor}" for page in PAGES for target, anchor in links_of(page)
                if not target.exists() or (anchor and anchor not in anchors_of(PAGES[target]))]
        self.assertEqual(dead, [])

    def test_the_index_leads_to_every_page(self):
        index = TOP / "docs/README.md"
        linked = {index} | {target for target, _ in links_of(index)}
        self.assertEqual(set(TOP.glob("docs/**/*.md")) - linked, set())

    def test_source_paths_exist(self):
        # The changelog tells of the past, whose files may be gone.
        named = {(page.name, path) for page, text in PAGES.items() for path in paths_of(text)
                 if page.name != "CHANGELOG.md"}
        self.assertIn(("architecture.md", "src/protocol/engine"), named)
        self.assertIn(("README.md", "scenarios/lab.toml"), named)
        self.assertEqual([(page, path) for page, path in sorted(named) if not any(TOP.glob(path))], [])

    def test_the_architecture_names_every_library(self):
        libraries = {str(path.parent.relative_to(TOP)) for path in TOP.glob("src/*/**/CMakeLists.txt")}
        self.assertEqual(libraries - set(paths_of(PAGES[TOP / "docs/design/architecture.md"])), set())

    def test_commands_have_the_options_that_are_shown(self):
        script = subprocess.run([os.environ["MRC"], "completion"], capture_output=True, text=True).stdout
        known = {name.strip(): (members.split(), flags.split())
                 for name, members, flags in re.findall(r"'mrc(.*) '\) words='(.*)' flags='(.*)'", script)}
        self.assertLessEqual({"-q", "--quiet"}, set(known["send"][1]))
        wrong = []
        for page, text in PAGES.items():
            for words in commands_of(text):
                name, rest = "", words
                while rest and rest[0] in known[name][0]:
                    name, rest = f"{name} {rest[0]}".strip(), rest[1:]
                members, flags = known[name]
                lacks_member = members and rest and re.fullmatch(r"[a-z][a-z-]*", rest[0])
                if lacks_member or not set(re.findall(r"(?<!\S)--[a-z-]+", " ".join(rest))) <= set(flags):
                    wrong.append(f"{page.name}: mrc {' '.join(words)}")
        self.assertEqual(wrong, [])


if __name__ == "__main__":
    unittest.main()
