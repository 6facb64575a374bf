from dataclasses import fields
from pathlib import Path

import pytest

from stepgraph.errors import UsageError
from stepgraph_studio.lessons.facts import Facts
from stepgraph_studio.lessons.format import Cue, read_lesson
from stepgraph_studio.web.learning.prose import prose


@pytest.mark.parametrize(
    ("cue", "complaint"),
    [
        ("stpe = 1", "nearest name is 'step'"),
        ("step = -1", "not valid"),
        ("step = ", "not valid"),
        ("edit = { n = 1 }", "`edit` needs `back`"),
        ("code = true", r"needs a \[check\] table"),
        ('find = "def"', "`find` needs `code"),
        ('predict = "next"', "`predict` needs `step`"),
        ('step = 1\npredict = "stat.n"', "nearest name is 'state'"),
        ('step = 1\npredict = "state.n =="', "not a valid expression"),
        ('step = 1\npredict = "path | lenght"', "lenght"),
    ],
)
def test_a_mistake_is_reported_with_its_card(write, cue, complaint):
    with pytest.raises(UsageError, match=rf"doubling\.md, in the card at line 11: .*{complaint}"):
        read_lesson(write("step = 0", cue))


def test_headings_and_rules_in_code_do_not_part_a_card(write):
    file = write("step = 1")
    file.write_bytes(
        b"# T\r\n\r\n## One\r\n\r\n```python\r\n## no\r\n---\r\n```\r\n\r\n---\r\nLater\r\n"
    )
    [card] = read_lesson(file).cards
    assert (card.title, card.text, card.later) == ("One", "```python\n## no\n---\n```", "Later")


def test_prose_has_no_html_and_only_its_own_folders_images(tmp_path):
    (folder := tmp_path / "lesson").mkdir()
    for image in (folder / "in.png", tmp_path / "out.png"):
        image.write_bytes(b"png")
    text = "<i>x</i> ![a](in.png) ![b](../out.png) ![c](http://x.invalid/c.png) [d](javascript:e)"
    assert prose(text, folder) == (
        '<p>&lt;i&gt;x&lt;/i&gt; <img src="data:image/png;base64,cG5n" alt="a"> b c '
        "[d](javascript:e)</p>\n"
    )


def test_the_manual_names_every_setting_and_fact():
    manual = (Path(__file__).parents[2] / "docs" / "teaching.md").read_text("utf-8")
    names = [*Cue.__struct_fields__, *(field.name for field in fields(Facts))]
    assert [name for name in names if f"`{name}`" not in manual] == ["check"]
    assert "`[check]`" in manual
