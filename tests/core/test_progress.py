import sys

import pytest

from jaxfourier.core.progress import display


@pytest.fixture
def terminal(monkeypatch, capsys):
    monkeypatch.setenv("TERM", "xterm")
    return lambda: monkeypatch.setattr(sys.stderr, "isatty", lambda: True)


def test_only_the_outermost_line_is_drawn_and_text_stays_text(terminal, capsys):
    terminal()
    with display("outputs", total=4, done=1) as bar, display("inner") as inner:
        bar.advance(2)
        inner.show("more")
        print("the user's own")
    with display("[red]a{0}", queries=lambda: 1234):
        pass
    out, err = capsys.readouterr()
    assert "3/4" in err and "inner" not in err and "more" not in err and "[red]a{0}, 1,234 queries" in err
    assert out == "the user's own\n"


def test_quick_work_and_a_pipe_get_nothing(terminal, capsys):
    with display("piped") as line:
        line.show("more")
    terminal()
    with display("quick", patience=60) as line:
        line.show("more")
    assert capsys.readouterr().err == ""


def test_a_notebook_gets_the_line(terminal, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    with display("fitting"):
        pass
    assert "fitting" in capsys.readouterr().err
