"""What the manual points to exists: pages, headings, scenarios, commands and their options."""

import os
import re
import subprocess
import unittest
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
PAGES = {path: path.read_text() for path in [*TOP.glob("*.md"), *TOP.glob("docs/**/*.md")]}
CODE_BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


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


class Manual(unittest.TestCase):
    def test_links_lead_somewhere(self):
        dead = [f"{page.name}: {target.name}#{anchor}" for page in PAGES for target, anchor in links_of(page)
                if not target.exists() or (anchor and anchor not in anchors_of(PAGES[target]))]
        self.assertEqual(dead, [])

    def test_scenarios_exist(self):
        named = {name for text in PAGES.values() for name in re.findall(r"scenarios/[\w/-]+\.toml", text)}
        self.assertEqual([name for name in named if not (TOP / name).exists()], [])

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
