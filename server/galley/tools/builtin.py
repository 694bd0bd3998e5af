"""The tools that a run gets, in the order that the model sees them."""

from galley.settings import Settings
from galley.tools.code_info import code_info
from galley.tools.delegate import delegate
from galley.tools.edit_file import edit_file, write_file
from galley.tools.finish import finish
from galley.tools.http_get import http_get
from galley.tools.mcp import mcp
from galley.tools.memory import recall, remember
from galley.tools.move_and_delete import delete_file, move_file
from galley.tools.read_file import read_file
from galley.tools.registry import Tool
from galley.tools.rename_symbol import rename_symbol
from galley.tools.run_shell import run_shell
from galley.tools.search import search
from galley.tools.user import ask_user, update_plan


def tools_for(settings: Settings) -> dict[str, Tool]:
    tools = [
        read_file,
        search,
        edit_file,
        write_file,
        move_file,
        delete_file,
        run_shell,
        finish,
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
