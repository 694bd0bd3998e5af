import asyncio
import threading

from galley.scripted.replies import call, pause, reply
from tests.lsp.scripts import edit
from tests.support.files import tree_state

FILES = {
    "shop/prices.py": "RATE = 1\n\n\ndef price(x):\n    return x * RATE\n\n\n# notes\n",
    "shop/cart.py": "from shop.prices import price\r\n\r\nLABEL = '🛒 cart'\r\n",
    "README.md": "# Shop\n\nOld words.",
}


async def test_a_task_runs_while_the_user_types_and_revert_leaves_only_the_typing(connect, server, root):
    editor = await connect(FILES, preloaded=False, arguments=["--allow", "shell"])
    before, typed_enough = tree_state(root), threading.Event()
    editor.type("shop/prices.py", "7", over="1")
    server.add(
        call("read_file", path="shop/prices.py"),
        reply(
            edit("shop/prices.py", "x * RATE", "round(x * RATE)"),
            edit("shop/cart.py", "cart'", "basket'"),
            edit("README.md", "Old", "New"),
            call("write_file", path="tools/show.py", content="from shop.cart import *\nprint(price(1.5))\n"),
        ),
        call("run_shell", command="python -B -m tools.show"),
        reply(pause(typed_enough), "Rounded."),
    )

    await editor.command("galley.run", "Round the prices.")
    typed = ""
    while not any(event["type"] == "run_finished" for event in editor.events):
        editor.type("shop/prices.py", "é", after=f"# notes{typed}")
        typed += "é"
        if len(typed) > 5:
            typed_enough.set()
        await asyncio.sleep(0.01)

    assert (await editor.event("run_finished"))["outcome"] == "done"
    outputs = [event["output"] for event in editor.events if event["type"] == "tool_finished"]
    assert "RATE = 7" in outputs[0] and "10" in outputs[-1].split()
    assert tree_state(root) == before and not editor.edits
    only_typing = FILES["shop/prices.py"].replace("1", "7").replace("notes", f"notes{typed}")
    assert editor.text("shop/prices.py") == only_typing

    proposal = await editor.command("galley.proposal")
    assert {file["path"]: file["change"] for file in proposal["files"]} == {
        **dict.fromkeys(FILES, "edit"),
        "tools/show.py": "create",
    }
    report = await editor.command("galley.apply", revision=proposal["revision"])
    assert (len(report["applied"]), report["pending"], len(editor.edits)) == (4, [], 1)
    assert editor.text("shop/prices.py") == only_typing.replace("x * RATE", "round(x * RATE)")
    assert editor.modified() == [root / "shop/prices.py"]
    assert (root / "shop/cart.py").read_bytes() == FILES["shop/cart.py"].replace("cart'", "basket'").encode()
    assert (root / "README.md").read_bytes() == b"# Shop\n\nNew words."
    assert (root / "tools/show.py").read_text().endswith("print(price(1.5))\n")

    await editor.command("galley.revert")
    assert editor.text("shop/prices.py") == only_typing
    assert tree_state(root) == before
