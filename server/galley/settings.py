"""The settings as plain data. `app/configuration.py` layers them; docs/settings.md is generated from here."""

from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta, Struct

Mode = Literal["edit", "plan", "ask"]
Effort = Literal["low", "medium", "high", "xhigh", "max"]
Access = Literal["draft", "network", "host"]
Permission = Literal["shell", "network", "host", "mcp", "http", "expose"]
"""What an approval is for. `shell` is a command that nothing confines, and `expose` a file, variable or port."""


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A misspelt key is an error, since ignoring it would silently drop a limit or a check."""


class Check(Table, frozen=True, kw_only=True):
    command: Annotated[str, Meta(min_length=1)]
    cwd: str = "."
    paths: tuple[str, ...] = ()
    access: Literal["draft", "network"] = "draft"


class McpServer(Table, frozen=True, kw_only=True):
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("Give either `command` or `url`")


class LanguageServer(Table, frozen=True, kw_only=True):
    command: str = ""
    args: tuple[str, ...] = ()
    extensions: tuple[str, ...] = ()
    enabled: bool = True


class Settings(Table, frozen=True, kw_only=True):
    model: Annotated[str, Meta(min_length=1, description="The model that does the work.")] = (
        "claude-sonnet-5-6"
    )
    small_model: Annotated[str, Meta(min_length=1, description="The model behind `delegate`.")] = (
        "claude-haiku-5-5"
    )
    provider: Annotated[
        Literal["anthropic", "bedrock", "vertex", "foundry"],
        Meta(description="Which SDK client to use. Credentials and the address are left to the SDK."),
    ] = "anthropic"
    effort: Annotated[
        Effort | None,
        Meta(description="How hard a model with adaptive thinking works. By default the API decides."),
    ] = None
    mode: Annotated[
        Mode,
        Meta(description="`edit` changes the draft, `plan` first offers a plan, `ask` only answers."),
    ] = "edit"
    max_steps: Annotated[int, Meta(gt=0, description="Model replies in one run.")] = 100
    max_cost: Annotated[float, Meta(gt=0, description="Dollars in one run.")] = 5.0
    max_tokens: Annotated[int, Meta(gt=0, description="Tokens in one run, cached ones included.")] = (
        20_000_000
    )
    max_minutes: Annotated[
        float, Meta(gt=0, description="Minutes in one run. Waiting for you is not counted.")
    ] = 60.0
    check: Annotated[
        tuple[Annotated[str, Meta(min_length=1)] | Check, ...],
        Meta(
            description="Commands to run on the draft before it is offered: strings, or tables of `command`, "
            "`cwd`, `paths` (globs; it runs only if the draft touches one) and `access`."
        ),
    ] = ()
    sandbox: Annotated[
        Literal["auto", "overlay", "copy"], Meta(description="The back end that runs commands.")
    ] = "auto"
    confinement: Annotated[
        Literal["auto", "none"],
        Meta(description="`none` runs commands in a copy that nothing confines, each after your approval."),
    ] = "auto"
    secret_paths: Annotated[
        tuple[str, ...],
        Meta(
            description="Globs of files to withhold, beside `.env` files, private keys and the usual credential "
            "files in the home folder. `!glob` releases one."
        ),
    ] = ()
    expose: Annotated[
        tuple[str, ...],
        Meta(description="Secret files, variables and local ports (`localhost:5432`) that commands may use."),
    ] = ()
    allow_commands: Annotated[
        tuple[str, ...], Meta(description="Command prefixes that need no question on the `copy` back end.")
    ] = ()
    allow_hosts: Annotated[tuple[str, ...], Meta(description="Hosts that `http_get` may reach unasked.")] = ()
    context_window: Annotated[
        Annotated[int, Meta(ge=1000)] | None,
        Meta(description="The model's window in tokens. By default it comes from the Models API."),
    ] = None
    max_reply_tokens: Annotated[
        Annotated[int, Meta(gt=0)] | None,
        Meta(
            description="Tokens in one reply, thinking included. By default the most that the model allows."
        ),
    ] = None
    mcp_servers: Annotated[
        dict[str, McpServer],
        Meta(description="`[mcp_servers.NAME]` with `command`, `args` and `env`, or `url` and `headers`."),
    ] = {}
    language_servers: Annotated[
        dict[str, LanguageServer],
        Meta(
            description="`[language_servers.NAME]` with `command`, `args` and `extensions` adds a server; "
            "`enabled = false` turns a known one off."
        ),
    ] = {}
    otel_endpoint: Annotated[
        str | None, Meta(description="An OTLP/HTTP address to send spans to. Needs the `otel` extra.")
    ] = None
    otel_content: Annotated[bool, Meta(description="Put messages and tool results in the spans.")] = False

    @property
    def checks(self) -> list[Check]:
        return [Check(command=check) if isinstance(check, str) else check for check in self.check]


def choices_of(key: str) -> list[str]:
    """The words that a setting takes; none if it takes other values."""
    field = next(each for each in msgspec.structs.fields(Settings) if each.name == key)
    kind = msgspec.inspect.type_info(get_args(field.type)[0])
    kinds = kind.types if isinstance(kind, msgspec.inspect.UnionType) else [kind]
    return [
        str(value) for each in kinds if isinstance(each, msgspec.inspect.LiteralType) for value in each.values
    ]
