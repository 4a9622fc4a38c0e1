"""Stored events as lines, the same while a task runs and when it is shown later."""

from collections.abc import Iterator

from rich.text import Text

from ossbridge import events, unified_diff
from ossbridge.text import one_line
from ossbridge_cli.terminal import coloured_diff, indented, styled


def narrate(event: events.Event, *, verbose: bool) -> Iterator[Text]:
    """What the task did. `verbose` adds what the model thought and read. The final answer is the receipt's."""
    match event:
        case events.AgentChosen():
            yield styled((f"{event.agent} ({event.model})" if event.model else event.agent, "dim"))
        case events.Reply():
            if verbose and event.reasoning.strip():
                yield indented(event.reasoning, "dim italic", "  ")
            if event.call and event.text.strip():
                yield indented(event.text, margin="  ")
        case events.ToolStarted():
            yield styled(("• ", "cyan"), one_line(event.title, 200))
            if verbose:
                yield from (coloured_diff(unified_diff(diff)) for diff in event.diffs)
        case events.ToolFinished() if verbose:
            yield indented(event.output, "dim" if event.ok else "red")
        case events.ToolFinished() if not event.ok:
            yield indented(f"exit {event.exit_code}" if event.exit_code else one_line(event.output, 200), "red")
        case events.Checked():
            # The check's own call has been shown, unless an earlier run of the regression check was reused.
            text, style = ("passed", "green") if event.result.passed else ("failed", "red")
            text = f"the regression check {text}" if event.regression else text
            yield indented(f"{text} before any work" if event.baseline else text, style)
        case events.Steer() if verbose:
            yield indented(event.text, "magenta", "  ")
        case events.Notice() if verbose or not event.slip:
            yield styled((f"! {one_line(event.text, 1000)}", "yellow" if event.level == "warning" else "dim"))
        case events.Compacted():
            yield styled((f"Compacted from {event.tokens_before:,} to {event.tokens_after:,} tokens", "dim"))
        case events.CompactionFailed():
            yield styled((f"! Compaction failed: {one_line(event.reason, 1000)}", "yellow"))
        case events.Undone():
            yield styled((f"Undone: {', '.join(event.paths)}", "yellow"))
