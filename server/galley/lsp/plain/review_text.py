"""A proposal as the sections of a diff document. A hunk's section has the hunk's id as its key."""

from galley.events import RunFinished
from galley.lsp.plain.sections import TOP, Section, inline, quoted
from galley.proposal import Proposal, ProposedFile, ProposedHunk
from galley.text.format import count, spending
from galley.text.lines import split_once

TITLE = "# Galley review"

_HELP = (
    "# Code actions apply or discard the hunk or file under the cursor, or all of them.",
    "# To ask for a change, write a line under a hunk and choose “Revise from my comments”.",
)


def file_key(file: ProposedFile) -> str:
    return f"file {file.path}"


def review_sections(proposal: Proposal, run: RunFinished | None, *, running: bool) -> list[Section]:
    sections = [Section(TOP, (TITLE, *_top(proposal, run, running)))]
    for file in proposal.files:
        what = {"create": " (new)", "delete": " (deleted)", "rename": " (renamed)", "edit": ""}[file.change]
        sections.append(Section(file_key(file), (f"diff {inline(file.path)}{what}",)))
        sections += [Section(hunk.id, _hunk(file, hunk)) for hunk in file.hunks]
    return sections


def _top(proposal: Proposal, run: RunFinished | None, running: bool) -> list[str]:
    size = f"{count(len(proposal.hunks), 'hunk')} in {count(len(proposal.files), 'file')}"
    lines = [f"# {size}. Nothing changes until you apply." if proposal.files else "# Nothing is pending."]
    if running:
        lines.append("# A run is under way, so this may still change.")
    elif run:
        lines += quoted(f"The run stopped. {run.reason}", "# ! ") if run.reason else ()
        lines += ["#", *quoted(run.summary, "# | "), "#"] if run.summary else ()
    if proposal.files:
        lines += _evidence(proposal)
    if run and not running:
        lines.append(f"# Cost: {count(run.steps, 'step')}, {spending(run.usage)}")
    if proposal.can_revert:
        lines.append("# A code action reverts the last apply.")
    return [*lines, "#", *_HELP] if proposal.files else lines


def _evidence(proposal: Proposal) -> list[str]:
    lines = [f"# Checks: {inline(proposal.evidence)}"]
    for detail in proposal.details:
        lines += [f"#   {inline(detail.text)}", *(quoted(detail.output, "#   | ") if detail.output else ())]
    return lines


def _hunk(file: ProposedFile, hunk: ProposedHunk) -> tuple[str, ...]:
    if hunk.kind == "rename":
        body = [f"# Renames {inline(file.old_path)} to {inline(file.path)}"]
    else:
        body = _diff_lines(hunk.diff)
    span = body.pop(0) if body and body[0].startswith("@@") else "@@"
    remarks = []
    if hunk.conflict:
        remarks.append(
            "# CONFLICT: you changed this too. Lines with - are yours, and lines with + the draft's."
        )
    if hunk.sensitive:
        remarks.append("# SENSITIVE: it can run unasked or widen access, so “Apply all” leaves it out.")
    if hunk.origin:
        remarks.append(f"# Made by the command: {inline(hunk.origin)}")
    return (f"{span} hunk {hunk.id}", *remarks, *body)


def _diff_lines(diff: str) -> list[str]:
    """A CR is shown unless every line has it, since a line's ending may be all that changes."""
    lines = split_once(diff)
    ended = [line for line, after in zip(lines, (*lines[1:], " "), strict=True) if after[0] != "\\"]
    ending = "\r\n" if all(line.endswith("\r\n") for line in ended if line[0] in "+- ") else "\n"
    shown = [inline(line.removesuffix(ending).removesuffix("\n")) for line in lines]
    return [line if line.startswith(("+", "-", " ", "@@", "\\")) else f"# {line}" for line in shown]
