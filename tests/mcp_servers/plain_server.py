"""An MCP server with a handshake, written by hand for what the library's server would never send.

Its argument is JSON: its capabilities, and for each cursor the name of a tool and the next cursor.
Any more items are the fields of a tool named `odd`. A call answers with its own arguments.
"""

import json
import sys

capabilities, pages, *odd = json.loads(sys.argv[1])

for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params") or {}
    answer = {"error": {"code": -32601, "message": "Method not found"}}
    if request["method"] == "initialize":
        server = {"name": "plain", "version": "1"}
        answer = {
            "result": {"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": server}
        }
    elif request["method"] == "tools/list" and pages:
        name, cursor = pages[params.get("cursor", "first")]
        tools = [{"name": name, "inputSchema": {"type": "object"}}] if name else []
        tools += [{"name": "odd", **each} for each in odd]
        answer = {"result": {"tools": tools, "nextCursor": cursor}}
    elif request["method"] == "tools/call":
        answer = {"result": params["arguments"]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
