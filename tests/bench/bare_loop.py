"""The floor: the least that a loop on the SDK can do for the same script. It edits the real files."""

import subprocess
import sys
from pathlib import Path

import anthropic

task, ripgrep, *checks = sys.argv[1:]


def output_of(command, **options):
    return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options).stdout


def edit_file(path, edits):
    text = Path(path).read_text()
    for edit in edits:
        text = text.replace(edit["old"], edit["new"])
    return f"Wrote {Path(path).write_text(text)} characters."


TOOLS = {
    "read_file": lambda path: Path(path).read_text(),
    "search": lambda pattern: output_of([ripgrep, "--line-number", pattern]),
    "edit_file": edit_file,
    "run_shell": lambda command: output_of(command, shell=True),
}
definitions = [{"name": name, "input_schema": {"type": "object"}} for name in TOOLS]
client, messages = anthropic.Anthropic(), [{"role": "user", "content": task}]
while True:
    reply = client.messages.create(
        model="claude-sonnet-5-6", max_tokens=8000, tools=definitions, messages=messages
    )
    results = [
        {"type": "tool_result", "tool_use_id": block.id, "content": TOOLS[block.name](**block.input)}
        for block in reply.content
        if block.type == "tool_use"
    ]
    if not results:
        break
    messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
for check in checks:
    output_of(check, shell=True)
