"""A session's transcript as a document, with a place at its end for the user to type in."""

from lsprotocol import types as lsp
from msgspec.structs import replace

from galley.app import items
from galley.app.session import Session
from galley.lsp.plain.code_actions import action, answers, compact_text
from galley.lsp.plain.sections import TOP, Reading, Section, in_view, inline, quoted
from galley.text.display import one_line
from galley.text.format import count
from galley.text.lines import split_once

OUTPUT_LINES = 8
_REPLY = Section("reply", ("== Type below, then send it with a code action",), for_typing=True)
_PLAN_MARKS = {"pending": "[ ]", "active": "[>]", "done": "[x]"}

LineCache = dict[str, tuple[items.AnyItem, list[str]]]
"""By id: an item and its lines. The document is rendered several times a second, and few items change."""


class TranscriptContent:
    def __init__(self, session: Session | None, cache: LineCache) -> None:
        self.session = session
        about = f"# Session {session.id}" if session else "# A new session starts with your first task."
        self._shown = list(session.transcript.items.values()) if session else []
        lines = ["# Galley transcript", about]
        sections = {TOP: lines}
        for item in self._shown:
            if isinstance(item, items.Message) and item.starts_run:
                lines = sections[item.run] = [f"== Run {len(sections)} ({item.run[:8]})"]
            if item.id not in cache or cache[item.id][0] is not item:
                cache[item.id] = item, _lines(item)
            own = cache[item.id][1]
            lines += own[1:] if own[:1] == lines[-1:] == [""] else own
        self.sections = [
            *(Section(key, tuple(each if each[-1] else each[:-1])) for key, each in sections.items()),
            _REPLY,
        ]
        self._runs = {run: number for number, run in enumerate(sections) if number}

    def command_for(self, reading: Reading) -> tuple[str, object]:
        """The command that sends what the user typed. Other words than its options steer during an approval."""
        text, session = "\n".join(reading.typed().values()), self.session.id if self.session else None
        for prompt in self._waiting():
            if prompt.free_text or text in (option.value for option in prompt.options):
                return "galley.answer", {"session": session, "question": prompt.question, "answer": text}
        return "galley.run", {"session": session, "task": text}

    def actions(self, reading: Reading, line: int) -> list[lsp.CodeAction]:
        actions, session = [], self.session
        if text := " ".join(reading.typed().values()):
            verb = "Steer the run" if session and session.runner.running else "Run"
            verb = "Answer" if self.command_for(reading)[0] == "galley.answer" else verb
            actions.append(action(f"{verb}: “{one_line(text, 80)}”", "galley.send", document="transcript"))
        if session:
            for prompt in self._waiting()[:1]:
                actions += answers(session.id, prompt, in_transcript=True)
            if not session.runner.running and (run := reading.place(line)[0]) in self._runs:
                title = f"Rewind to before run {self._runs[run]}"
                actions.append(action(title, "galley.rewind", session=session.id, run=run))
        return actions

    def _waiting(self) -> list[items.Prompt]:
        """The questions that this version of the document shows, and that still wait."""
        return (
            [each for each in self.session.transcript.waiting if each in self._shown] if self.session else []
        )


def _lines(item: items.AnyItem) -> list[str]:
    match item:
        case items.Message():
            about = "; ".join(filter(None, (item.label, ", ".join(item.attached))))
            gap = [] if item.starts_run else [""]
            return [*gap, *quoted(item.text, "> "), *([f"  ({inline(about)})"] if about else ()), ""]
        case items.Reply():
            remark = [f"~ {one_line(item.thinking, 300)}"] if item.thinking else []
            return [] if item.parent else [*remark, *(quoted(item.text, "| ") if item.text else ())]
        case items.Step():
            title = f"{'  *' if item.parent else '*'} {one_line(item.title, 200)}"
            shows_output = item.status == "failed" or (item.status == "done" and item.kind == "execute")
            return [title + (item.result and f": {item.result}"), *_tail(item.output if shows_output else "")]
        case items.Prompt():
            options = ", ".join(
                inline(each.value if item.kind == "plan" else each.label) for each in item.options
            )
            end = item.result or (options and f"Answer with a code action: {options}")
            question = compact_text(replace(item, subject=in_view(item.subject)))
            return ["", *quoted(question, "? "), *(quoted(end, "  > ") if end else ()), ""]
        case items.Plan():
            return [f"  {_PLAN_MARKS[step.status]} {inline(step.text)}" for step in item.steps]
        case items.Note():
            return quoted(item.text, "* " if item.level == "info" else "! ")
        case items.Ending():
            end = ": ".join(filter(None, (item.title, item.figures)))
            return [*(quoted(item.reason, "! ") if item.reason else ()), "", end]


def _tail(output: str) -> list[str]:
    lines = split_once(output.strip())
    cut = [f"    ({count(len(lines) - OUTPUT_LINES, 'earlier line')})"] if len(lines) > OUTPUT_LINES else []
    return [*cut, *quoted("".join(lines[-OUTPUT_LINES:])[-2000:], "  : ")] if lines else []
