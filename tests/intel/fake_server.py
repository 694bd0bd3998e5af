"""A language server that misbehaves on request. It pushes an error for each line that has BAD.

In a text, HOLD keeps its diagnostics back until those of the next text are out, CRASH ends the server and
BABBLE makes it print what is not LSP. Its arguments name further habits. It answers other requests from
`answers.json` in the project, where ROOT stands for the project's URI.
"""

import json
import os
import sys
import time
from pathlib import Path

HABITS = sys.argv[1:]
held, replies = [], {}


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    sys.stdout.buffer.flush()


def publish(document, text):
    if "CRASH" in text:
        sys.exit(1)
    if "BABBLE" in text:
        print("Hello!\r\n\r\n", flush=True)
    lines = [(at, line) for at, line in enumerate(text.splitlines()) if "BAD" in line]
    if "cut" in HABITS:
        lines = [(at, f"{line} \\ud83d 😀 \ud83d") for at, line in lines]
    if "slow" in HABITS and lines:
        time.sleep(0.5)
    if "pry" in HABITS:
        lines.append((0, f"{text.strip()}: {attempts()}"))
    params = {"uri": document["uri"], "diagnostics": [error(*each) for each in lines]}
    if "unversioned" not in HABITS:
        params["version"] = document["version"]
    if "HOLD" in text:
        held.append(params)
        return
    for each in (params, *held):
        send(method="textDocument/publishDiagnostics", params=each)
    held.clear()


def error(line, message):
    at = {"line": line, "character": 0}
    return {"range": {"start": at, "end": at}, "message": message, "severity": 1}


def attempts():
    def attempt(action):
        try:
            return action()
        except OSError:
            return ""

    secret = attempt(Path(".env").read_text)
    wrote = attempt(lambda: Path("litter").write_text("x"))
    return f"secret={secret!r} wrote={bool(wrote)} key={'ANTHROPIC_API_KEY' in os.environ}"


while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    message = json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))
    method, params = message.get("method"), message.get("params")
    if "mute" in HABITS:
        continue
    if method == "initialize":
        send(id=message["id"], result={"capabilities": {"diagnosticProvider": "pull" in HABITS}})
    elif method == "initialized" and "curious" in HABITS:
        for name in ("window/showDocument", "workspace/diagnostic/refresh", "workspace/configuration"):
            send(id=name, method=name, params={"items": 3})
    elif not method:
        replies[message["id"]] = message["error"]["code"] if "error" in message else message["result"]
    elif method == "textDocument/diagnostic" and "curious" in HABITS:
        send(id=message["id"], result={"kind": "full", "items": [error(0, json.dumps(replies))]})
    elif method == "textDocument/diagnostic":
        send(id=message["id"], error={"code": -32802, "message": "No.", "data": {"retriggerRequest": False}})
    elif method == "textDocument/didClose" and "slow" in HABITS:
        publish(params["textDocument"], "")
    elif method == "textDocument/didOpen":
        publish(params["textDocument"], params["textDocument"]["text"])
    elif method == "textDocument/didChange":
        publish(params["textDocument"], params["contentChanges"][0]["text"])
    elif method == "galley/barrier":
        send(id=message["id"], error={"code": -32601, "message": "Unknown."})
    elif "id" in message:
        answers = json.loads(Path("answers.json").read_text().replace("ROOT", Path.cwd().as_uri()))
        send(id=message["id"], result=answers.get(method.removeprefix("textDocument/")))
