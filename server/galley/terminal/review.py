"""The review on a terminal, hunk by hunk. The hunks that were picked are applied together at its end."""

from galley.app.link import EditorGoneError
from galley.app.service import Service
from galley.errors import GalleyError
from galley.proposal import Proposal, ProposedFile, ProposedHunk
from galley.task import Selection, Task
from galley.terminal.input import Follower
from galley.terminal.keyboard import Input, legend
from galley.terminal.proposal import show_commands, show_hunk, show_hunks, show_report, show_summary
from galley.terminal.screen import Screen
from galley.text.format import count

# For each key: its label in the legend, if it has one, and its help.
_KEYS = {
    "y": ("apply", "pick this hunk; what you pick is applied when the review ends"),
    "n": ("skip", "leave it in the draft"),
    "a": ("all", "pick it and all the rest, except conflicts and sensitive hunks"),
    "d": ("discard", "discard it, and tell the agent why: `d REASON`"),
    "e": ("edit", "edit the proposed text in $EDITOR"),
    "m": ("keep mine", "keep your text, and discard the draft's"),
    "t": ("take the draft", "take the draft's side, and review it as an ordinary hunk"),
    "g": ("redo", "ask the agent to make its change again, on top of yours"),
    "f": ("follow up", "ask the agent for a change; any sentence that you type does that too"),
    "c": ("check", "run the checks on the hunks picked so far, or else on all"),
    "b": ("", "go back one hunk"),
    "v": ("", "view all the hunks"),
    "r": ("", "revert this session's last apply"),
    "q": ("quit", "end the review, and apply what you picked; Ctrl-C puts it off, and applies nothing"),
}
_WORDS = {
    word: word[0] for word in ("yes", "no", "all", "discard", "mine", "check", "back", "edit", "quit")
} | {"redo": "g"}


class Reviewer:
    def __init__(self, service: Service, screen: Screen, keyboard: Input, follower: Follower) -> None:
        self._service = service
        self._screen = screen
        self._keyboard = keyboard
        self._follower = follower
        self._at_rest = self._can_check = False
        self._picks: dict[str, bool] = {}
        """Each hunk that has been decided, in the order of deciding."""
        self._arrived = True

    async def review(self) -> bool:
        """Go through the hunks, and apply the picked ones. False if one did not arrive, or a check fails."""
        self._picks, self._arrived = {}, True
        proposal, on_screen, revision = await self._service.proposal(), None, None
        while proposal.files:
            self._at_rest = not (await self._service.attention()).running
            self._can_check = self._at_rest and (await self._service.status()).has_checks
            if proposal.revision != revision:
                show_summary(self._screen, proposal)
                revision = proposal.revision
            undecided = [
                (file, hunk) for file in proposal.files for hunk in file.hunks if self._is_open(hunk)
            ]
            try:
                if not undecided:
                    on_screen = None
                    if await self._conclude(proposal):
                        return self._arrived and not self._fails(proposal)
                else:
                    file, hunk = undecided[0]
                    if hunk != on_screen:
                        place = f"{proposal.hunks.index(hunk) + 1}/{len(proposal.hunks)} "
                        show_hunk(self._screen, file, hunk, place)
                    on_screen = hunk
                    if await self._decide(proposal, file, hunk):
                        on_screen = None
            except EditorGoneError:
                raise
            except GalleyError as error:
                self._screen.paragraph(str(error), "red")
            proposal = await self._service.proposal()
        return self._arrived

    def _is_open(self, hunk: ProposedHunk) -> bool:
        """Whether it needs a decision. A picked hunk does again once it is in conflict."""
        return hunk.id not in self._picks or (hunk.conflict and self._picks[hunk.id])

    def _picked(self, proposal: Proposal) -> list[str]:
        return [hunk.id for hunk in proposal.hunks if self._picks.get(hunk.id) and not hunk.conflict]

    def _fails(self, proposal: Proposal) -> bool:
        results = proposal.results_on(self._picked(proposal))
        return any(each.exit_code for each in results) if results else proposal.verdict == "failed"

    def _keys(self, proposal: Proposal, hunk: ProposedHunk) -> list[str]:
        keys = ["m", "t", "g", "n"] if hunk.conflict else ["y", "n", "a", "d", "e"]
        offered = {
            "e": hunk.kind in ("lines", "file"),
            "a": not hunk.sensitive,
            "g": self._at_rest,
            "f": self._at_rest,
            "c": self._can_check and not hunk.conflict,
            "b": bool(self._picks),
            "r": proposal.can_revert,
        }
        return [key for key in (*keys, "f", "c", "b", "v", "r", "q") if offered.get(key, True)]

    async def _decide(self, proposal: Proposal, file: ProposedFile, hunk: ProposedHunk) -> bool:
        """Act on the user's next line. True if that printed so much that the hunk must be shown again."""
        keys = self._keys(proposal, hunk)
        labels = {key: _KEYS[key][0] for key in keys if _KEYS[key][0]} | {"?": "help"}
        line = await self._keyboard.choose(lambda: [[], legend(labels)])
        word, _, rest = line.partition(" ")
        key = _WORDS.get(word.lower(), word.lower())
        if rest and word.lower() not in ("d", "f"):
            key, rest = "f", line
        match key if key in keys else "?":
            case "y" | "n":
                self._picks[hunk.id] = key == "y"
                self._screen.print(("green", "   picked") if key == "y" else ("dim", "   left in the draft"))
            case "a":
                plain = [each for each in proposal.hunks if not (each.sensitive or each.conflict)]
                self._picks |= {each.id: True for each in plain if self._is_open(each)}
            case "q":
                self._picks |= {each.id: False for each in proposal.hunks if self._is_open(each)}
            case "b":
                self._picks.popitem()
            case "d":
                reason = rest or await self._keyboard.read(list, "Why? The agent is told. Enter skips this.")
                await self._service.discard([hunk.id], reason)
                self._screen.paragraph(f"discarded: {reason}" if reason else "discarded", "dim", "   ")
            case "e":
                before = await self._service.proposed_text(file.path)
                if (after := await self._keyboard.edit(before, file.path, hunk.new_line)) != before:
                    await self._service.edit(file.path, after, before)
            case "m" | "t":
                self._picks.pop(hunk.id, None)
                await self._service.resolve(hunk.id, "mine" if key == "m" else "draft")
                self._screen.print(("dim", "   kept yours" if key == "m" else "   took the draft's side"))
            case "g":
                await self._service.resolve(hunk.id, "redo")
                await self._after_run()
            case "f":
                if text := rest or await self._keyboard.read(list, "What should change?"):
                    await self._follow_up(text, file, hunk)
                    await self._after_run()
            case "c":
                await self._check(proposal)
            case "v":
                show_hunks(self._screen, proposal)
            case "r":
                self._screen.paragraph((await self._service.revert()).message)
            case _:
                self._screen.gap()
                for each_key in keys:
                    self._screen.paragraph(_KEYS[each_key][1], mark=("cyan", f"  {each_key:>4} "))
        return key in keys and key in ("g", "f", "c", "v", "e")

    async def _follow_up(self, text: str, file: ProposedFile, hunk: ProposedHunk) -> None:
        """Send a follow-up with the hunk's place, so that the agent knows what "this" means."""
        self._follower.progress.echo(text)
        selection = Selection(hunk.new_line, hunk.new_line)
        path = None if file.change == "delete" else file.path
        await self._service.send(Task(text, mode="edit", path=path, selection=selection))

    async def _after_run(self) -> None:
        await self._follower.follow(self.review)
        self._picks = {}

    async def _check(self, proposal: Proposal) -> None:
        self._screen.gap()
        picked = self._picked(proposal)
        self._screen.print(
            ("bold", f"Checking {count(len(picked), 'picked hunk') if picked else 'all the hunks'}")
        )
        await self._service.check(picked or None)
        await self._follower.follow(self.review)

    async def _conclude(self, proposal: Proposal) -> bool:
        """Apply the picked hunks, asking first if they are not what was tested. False to go on reviewing."""
        picked = self._picked(proposal)
        if not picked:
            return True
        results = proposal.results_on(picked)
        applicable = [hunk for hunk in proposal.hunks if not hunk.conflict]
        question = ""
        if len(picked) < len(applicable):
            question = f"You picked {len(picked)} of {count(len(proposal.hunks), 'hunk')}."
            if any(each.exit_code for each in results):
                question += " A check fails on just those."
            elif not results or any(each.exit_code is None for each in results):
                question += " The checks have not run on just those."
        elif proposal.verdict == "stale":
            question = proposal.evidence
        if question and self._can_check:
            labels = {"y": "apply them", "c": "check them", "b": "back", "n": "apply nothing"}
            word = (await self._keyboard.choose(lambda: [[], [("bold", question)], legend(labels)])).lower()
            key = _WORDS.get(word, word)
            if key == "c":
                await self._check(proposal)
            elif key == "b":
                self._picks.popitem()
            if key != "y":
                return key in ("q", "n")
        await self.apply(proposal, picked)
        return True

    async def apply(self, proposal: Proposal, hunks: list[str] | None) -> None:
        choice = await self._ask_about_setup(proposal) if proposal.setup else "o"
        self._screen.gap()
        if choice == "n":
            return
        try:
            report = await self._service.apply(proposal.revision, hunks, choice == "s")
        except GalleyError:
            self._picks, self._arrived = {}, False
            raise
        self._arrived = not (report.pending or report.setup_failed)
        show_report(self._screen, report)

    async def _ask_about_setup(self, proposal: Proposal) -> str:
        """No key of the review's runs it, so that one `y` too many starts nothing unconfined."""
        self._screen.gap()
        self._screen.paragraph("This draft needs set-up. It runs unconfined, and cannot be reverted:", "bold")
        show_commands(self._screen, [each.command for each in proposal.setup])
        labels, key = {"s": "apply and run the set-up", "o": "only apply", "n": "apply nothing"}, ""
        while key not in labels:
            key = (await self._keyboard.choose(lambda: [[], legend(labels)])).lower()
        return key
