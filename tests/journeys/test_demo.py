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
    await tmux.decide(pane, "y", "Review  ", "y allow it")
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
