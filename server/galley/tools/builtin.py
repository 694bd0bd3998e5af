"""The tools that a run gets, in the order that the model sees them."""

from galley.settings import Settings
from galley.tools.ask_user import ask_user
from galley.tools.code_info import code_info
from galley.tools.delegate import delegate
from galley.tools.delete_file import delete_file
from galley.tools.edit_file import edit_file
from galley.tools.http_get import http_get
from galley.tools.mcp import mcp
from galley.tools.move_file import move_file
from galley.tools.read_file import read_file
from galley.tools.recall import recall
from galley.tools.registry import Tool
from galley.tools.remember import remember
from galley.tools.rename_symbol import rename_symbol
from galley.tools.run_shell import run_shell
from galley.tools.search import search
from galley.tools.update_plan import update_plan
from galley.tools.write_file import write_file


def tools_for(settings: Settings) -> dict[str, Tool]:
    tools = [
        read_file,
        search,
        edit_file,
        write_file,
        move_file,
        delete_file,
        run_shell,
        code_info,
        rename_symbol,
        http_get,
        remember,
        recall,
        update_plan,
        ask_user,
        delegate,
        *([mcp] if settings.mcp_servers else []),
    ]
    return {tool.name: tool for tool in tools}
