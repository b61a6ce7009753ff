"""Tables fit the terminal without losing a number."""

import click
import pytest

from myhdl_accel.cli.printing import print_table


@pytest.fixture
def render_table(capsys, monkeypatch):
    def render(terminal_columns, *arguments, **keywords):
        monkeypatch.setenv("COLUMNS", str(terminal_columns))
        with click.Context(click.Command("test")):
            print_table(*arguments, **keywords)
        text = capsys.readouterr().out
        assert max(map(len, text.splitlines())) <= terminal_columns
        return text

    return render


@pytest.mark.parametrize("terminal_columns", [60, 80, 120])
def test_long_names_keep_their_ends_and_notes_wrap(render_table, terminal_columns):
    rows = [
        [f"/encoder/{'block/' * 32}conv_{n}", "1,234,567", "a long reason " * 9] for n in (1, 2)
    ]
    text = render_table(terminal_columns, ["layer", "cycles", "note"], rows, (0, 2))
    assert "conv_1" in text and "conv_2" in text
    assert (text.count("1,234,567"), text.count("reason")) == (2, 18)


def test_columns_that_do_not_fit_continue_in_another_table(render_table):
    numbers = [f"{10**9 + n:,}" for n in range(12)]
    text = render_table(80, ["point", *"abcdefghijkl"], [["first", *numbers]])
    assert all(number in text for number in numbers) and text.count("first") == 3
