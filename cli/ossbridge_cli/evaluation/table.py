"""The results on a terminal."""

from ossbridge_cli.evaluation import words
from ossbridge_cli.terminal import console, print_table, styled

SESSIONS_NAMED = 3


def print_report(facts: words.Facts) -> None:
    screen = console()
    screen.print(styled(words.origin(facts), "\n"))
    print_table(words.HEADINGS, [[*map(styled, words.row(result))] for result in facts["results"]])
    for result in facts["results"]:
        screen.print(styled("\n", (result["setting"], "bold"), f"\n  Solved by size of change: {words.sizes(result)}"))
        for title, trials in words.groups(result):
            sessions = [trial["session_id"] for trial in trials if trial["session_id"]][:SESSIONS_NAMED]
            screen.print(styled(f"  {title}", (f"  (ossbridge show {', '.join(sessions)})" if sessions else "", "dim")))
    screen.print()
    for sentence in words.conclusions(facts):
        screen.print(styled(sentence))
    for warning in facts["warnings"]:
        screen.print(styled((warning, "yellow")))
    if "report" in facts:
        screen.print(styled(f"The page with every task: {facts['report']}"))
