import asyncio

from cockpit_tui.state.guard import REPEAT_TIME
from tests.support.waiting import until


def contents(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


async def test_the_demo_guides_a_newcomer_to_the_end_and_leaves_nothing(tmux, machine):
    before = contents(machine.home)
    pane = tmux.open("unset HISTFILE; cockpit demo")

    await tmux.shows(pane, "Demo", "a scripted model", "go to whatever needs you", "python test_cart.py")
    tmux.press(pane, "C-g")
    await tmux.decide(pane, "y", "Approve  ", "y allow it")
    await tmux.shows(pane, "Answer  ", "go to whatever needs you")
    tmux.press(pane, "C-g")
    await tmux.decide(pane, "Enter", "Who gets a fraction of a cent?", "↑ ↓ choose")
    await tmux.shows(pane, "Review  ", "go to whatever needs you")
    tmux.press(pane, "C-g")
    await tmux.decide(pane, "y", "Review  ", "y allow it", "in its worktree", "// 100")
    await tmux.shows(pane, "Look  ", "see all that it changed")
    [checkout] = (machine.root / "tmp").glob("*/shop")
    tmux.press(pane, "C-d")
    await tmux.shows(pane, "M cart.py", "// 100", "close the diff")
    assert "// 100" not in (checkout / "cart.py").read_text()
    tmux.press(pane, "Escape")
    await tmux.shows(pane, "I have deleted test_cart.py", "esc esc rewind")
    await asyncio.sleep(REPEAT_TIME.total_seconds())  # it began before that was drawn, so it is over on any machine
    tmux.press(pane, "Escape", "Escape")
    await tmux.shows(pane, "before which prompt?", "2  Tidy up.")
    tmux.press(pane, "Enter")
    await tmux.shows(pane, "recreate  test_cart.py", "▸ Rewind files and conversation")
    tmux.press(pane, "Enter")
    await tmux.shows(pane, "Rewound 1 file and the conversation", "Land  ", "│ Tidy up.")
    assert "I have deleted" not in tmux.screen(pane)
    tmux.press(pane, "C-d")
    await tmux.decide(pane, "m", "file 1 of 1", "merge it into main")
    await tmux.decide(pane, "Enter", "fix-discount → main", "enter merge")
    await tmux.shows(pane, "Decide later", "go to whatever needs you")
    tmux.press(pane, "C-g")
    await tmux.decide(pane, "Enter", "Where should the discount fix", "↑ ↓ choose")
    await tmux.shows(pane, "The test passes now", "the last word is yours", "type a few words")
    tmux.type(pane, "Ship it")
    tmux.press(pane, "Enter")
    await tmux.shows(pane, "can only nod", "leave the demo")

    tmux.close()  # as when the terminal's window is closed
    await until(lambda: not list((machine.root / "tmp").iterdir()))
    assert contents(machine.home) == before
