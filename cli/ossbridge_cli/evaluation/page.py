"""The results as one HTML page that loads nothing and runs no script."""

from collections.abc import Iterator, Sequence
from html import escape

from ossbridge.text import scrub
from ossbridge_cli.evaluation import words
from ossbridge_cli.evaluation.words import Facts

POLICY = "default-src 'none'; style-src 'unsafe-inline'"
STYLE = """
    :root { color-scheme: light dark; --line: #8884; --bar: #3b7dd8; --good: #2a9d55; --bad: #d1493f }
    body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
    p, li { overflow-wrap: anywhere }
    .wide { overflow-x: auto }
    table { border-collapse: collapse; width: 100% }
    th, td { text-align: left; padding: .35rem .6rem; border-bottom: 1px solid var(--line) }
    pre { white-space: pre-wrap; background: #8881; padding: .6rem }
    svg { width: 100%; max-width: 46rem } svg text { font-size: 13px; fill: currentColor }
    .good { color: var(--good) } .bad { color: var(--bad) } .note { opacity: .7 }
    section { border-top: 1px solid var(--line) } section:target { outline: 2px solid var(--bar) }
"""
LEFT, WIDTH, ROW = 10, 640, 46


def page(facts: Facts) -> str:
    results = facts["results"]
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        f'<meta name="viewport" content="width=device-width"><title>ossbridge eval</title><style>{STYLE}</style>',
        f"<h1>What your model solved</h1><p>{escape(words.origin(facts))}</p>",
        *(f'<p class="bad">{escape(warning)}</p>' for warning in facts["warnings"]),
        *_chart(results),
        _table(words.HEADINGS, [[*map(escape, words.row(result))] for result in results]),
        '<p class="note">Time and tokens for a solved task include those spent on the others. '
        "A clean receipt says <code>completed</code> with no warning.</p>",
        *(f"<p>{escape(sentence)}</p>" for sentence in words.conclusions(facts)),
        *(part for result in results for part in _details(result)),
        "<h2>Task by task</h2>",
        _table(("Task", "Lines", *(result["setting"] for result in results)), [*_task_rows(results)]),
        "<h2>Sessions</h2>",
        *(_session(result, trial) for result in results for trial in result["trials"] if trial["session_id"]),
    ]
    return scrub("\n".join(parts)) + "</html>\n"


def _chart(results: Sequence[Facts]) -> Iterator[str]:
    """A bar for each setting's share, with a line for its interval."""
    bottom = ROW * len(results)
    yield f'<svg viewBox="0 0 {WIDTH + 4 * LEFT} {bottom + 24}" role="img" aria-label="Share of tasks solved">'
    for percent in range(0, 101, 25):
        x = LEFT + WIDTH * percent / 100
        yield f'<path d="M{x} 18V{bottom}" stroke="var(--line)"/><text x="{x - 6}" y="{bottom + 18}">{percent}%</text>'
    for number, result in enumerate(results):
        top, share = ROW * number + 20, result["solved"] / max(result["tasks"], 1)
        low, high = (LEFT + WIDTH * end for end in result["interval"])
        yield f'<text x="{LEFT + 4}" y="{top - 5}">{escape(result["setting"])}: {share:.0%}</text>'
        yield f'<rect x="{LEFT}" y="{top}" width="{WIDTH * share:.1f}" height="18" fill="var(--bar)"/>'
        yield f'<path d="M{low:.1f} {top + 4}v10m0 -5H{high:.1f}m0 -5v10" stroke="currentColor" fill="none"/>'
    yield "</svg>"


def _details(result: Facts) -> Iterator[str]:
    yield f"<h2>{escape(result['setting'])}</h2><ul><li>Solved by size of change: {escape(words.sizes(result))}</li>"
    for title, trials in words.groups(result):
        yield f"<li>{escape(title)} ({', '.join(_link(trial, trial['task']) for trial in trials)})</li>"
    yield "</ul>"


def _task_rows(results: Sequence[Facts]) -> Iterator[list[str]]:
    for trials in zip(*(result["trials"] for result in results), strict=True):
        cells = (_link(one, one["failure"] or "solved", "good" if one["solved"] else "bad") for one in trials)
        yield [
            f"<code>{escape(trials[0]['task'])}</code> {escape(trials[0]['title'])}",
            str(trials[0]["lines"]),
            *cells,
        ]


def _session(result: Facts, trial: Facts) -> str:
    name = escape(trial["session_id"])
    about = f"{result['setting']}: {trial['failure'] or 'solved'}. "
    about += f"Receipt: {trial['status']}, {trial['seconds']:g} s, {trial['tokens']:,} tokens."
    detail = f"<pre>{escape(trial['detail'])}</pre>" if trial["detail"] else ""
    return (
        f'<section id="{name}"><p><b>{escape(trial["title"])}</b><br>{escape(about)}<br>'
        f"<code>ossbridge show {name} --verbose</code></p>{detail}</section>"
    )


def _link(trial: Facts, text: str, style: str = "") -> str:
    return (
        f'<a class="{style}" href="#{escape(trial["session_id"])}">{escape(text)}</a>'
        if trial["session_id"]
        else escape(text)
    )


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """`rows` are HTML."""
    head = "".join(f"<th>{escape(heading)}</th>" for heading in headings)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f'<div class="wide"><table><tr>{head}</tr>{body}</table></div>'
