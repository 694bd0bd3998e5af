"""A tool is declared once, as a typed function. Its schema and its validation are derived from that."""

import asyncio
import inspect
import json
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, get_type_hints

import msgspec

from galley.errors import GalleyError
from galley.events import Block, Reported
from galley.model.types import EAGER, INVALID_JSON
from galley.text.redaction import MARKER, Redactor, with_strings
from galley.tools.arguments import reshaped
from galley.tools.context import Context

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Output:
    text: str
    images: list[Block] = field(default_factory=list)
    is_error: bool = False
    needs_a_look: bool = field(default=False, compare=False)
    """The call worked, but the model must see its result before it finishes, as when a command exits with 1."""
    report: Reported | None = None
    """What `finish` was given."""


ToolFunction = Callable[..., Awaitable[str | Output]]


@dataclass(frozen=True)
class Tool:
    function: ToolFunction
    title: str
    """A line for the user, with `{argument}` placeholders."""
    concurrent: bool
    """It only reads, so it may run beside others of its kind."""
    edits: bool
    """It exists to change the draft, which `plan` and `ask` mode do not allow."""
    seconds: float | None
    """Its time limit; None if it waits for the user and so keeps its own."""
    hint: str
    """What the model must know beyond its signature, where it does not see the description."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def _arguments(self) -> type[msgspec.Struct]:
        types = get_type_hints(self.function, include_extras=True)
        fields: list[Any] = [
            (name, types[name])
            if parameter.default is parameter.empty
            else (name, types[name], parameter.default)
            for name, parameter in list(inspect.signature(self.function).parameters.items())[1:]
        ]
        return msgspec.defstruct(self.name, fields, kw_only=True, forbid_unknown_fields=True)

    @cached_property
    def definition(self) -> Block:
        (schema,), components = msgspec.json.schema_components([self._arguments], ref_template="{name}")
        description = " ".join((self.function.__doc__ or "").split())
        described = {
            "name": self.name,
            "description": description,
            "input_schema": _plain(schema, components),
        }
        # An edit or a command can be long, and should show as activity while it is written.
        return described | ({} if self.concurrent else {EAGER: True})

    def describe(self, arguments: dict[str, Any]) -> str:
        return " ".join(self.title.format_map(_Blanks(arguments)).split())[:200]

    async def call(self, context: Context, arguments: dict[str, Any]) -> Output:
        """Validate the arguments and run the tool. Any failure becomes an error result that the model can act on."""
        try:
            if self.edits and context.mode != "edit":
                raise GalleyError(f"Nothing may change in {context.mode} mode. Describe the change instead.")
            values = self._validated(arguments)
            async with asyncio.timeout(self.seconds):
                await context.fetch(values.get("path") or None)
                if (self.edits or self.name == "mcp") and MARKER.search(str(arguments)):
                    values = self._validated(_with_secrets(context, arguments, values.get("path")))
                result = await self.function(context, **values)
        except GalleyError as error:
            result = Output(str(error), is_error=True)
        except TimeoutError:
            result = Output(f"{self.name} took too long. Ask for less at once.", is_error=True)
        except Exception as error:
            log.debug("%s failed", self.name, exc_info=True)
            result = Output(f"{self.name} failed with {error!r}. Try another way.", is_error=True)
        output = Output(result) if isinstance(result, str) else result
        return replace(
            output, text=_capped(output.text, context.output_limit, context.files.workspace.redactor)
        )

    @property
    def signature(self) -> str:
        """Its name and arguments in brief, such as `move_file{path, to}`."""
        return self.name + _shape(self.definition["input_schema"]) + f" ({self.hint})" * bool(self.hint)

    def _validated(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if INVALID_JSON in arguments:
            raise GalleyError(
                f"{_why_invalid(str(arguments[INVALID_JSON]))} Send the call again: {self.signature}"
            )
        schema = self.definition["input_schema"]
        given = reshaped(arguments, schema)
        try:
            return msgspec.structs.asdict(msgspec.convert(given, self._arguments, strict=False))
        except msgspec.ValidationError as error:
            raise GalleyError(f"Wrong arguments: {error}. {self.name} takes {_shape(schema)}.") from error


def tool(
    title: str, *, concurrent: bool = False, edits: bool = False, seconds: float | None = 60, hint: str = ""
) -> Callable[[ToolFunction], Tool]:
    """Declare a tool. The function takes a Context first, and its docstring is what the model reads."""
    return lambda function: Tool(function, title, concurrent, edits, seconds, hint)


def unknown_tool(name: str, tools: Sequence[str]) -> Output:
    return Output(f"There is no tool {name} here. Use one of: {', '.join(tools)}.", is_error=True)


def _why_invalid(text: str) -> str:
    try:
        json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        return f"The input is not valid JSON ({error.msg}) at: {text[max(0, error.pos - 40) : error.pos + 40]!r}."
    except (ValueError, RecursionError):
        pass
    return "The input is not a JSON object of valid text."


class _Blanks(dict[str, Any]):
    def __missing__(self, key: str) -> str:
        return ""


def _plain(schema: dict[str, Any], components: dict[str, Any]) -> dict[str, Any]:
    """The schema in the few keywords that every endpoint takes, with references and optionals spelt out."""
    inner = components[schema["$ref"]] if "$ref" in schema else {}
    options = [option for option in schema.get("anyOf", ()) if option.get("type") != "null"]
    merged = {**(_plain(options[0], components) if options else inner), **schema}
    plain = {key: merged[key] for key in ("type", "enum", "required") if merged.get(key)}
    if "enum" in plain:
        plain["type"] = "string"
    if "description" in schema:
        plain["description"] = schema["description"]
    if "items" in merged:
        plain["items"] = _plain(merged["items"], components)
    if "properties" in merged:
        plain["properties"] = {name: _plain(each, components) for name, each in merged["properties"].items()}
    return plain


def _shape(schema: dict[str, Any]) -> str:
    """A reminder of the names and choices at every depth, such as `{path, edits: [{old, new, all?}]}`."""
    if "items" in schema:
        return f"[{_shape(schema['items']) or '…'}]"
    if "properties" not in schema:
        return "|".join(schema.get("enum", ()))
    fields = (
        (name + "?" * (name not in schema.get("required", ())), _shape(each))
        for name, each in schema["properties"].items()
    )
    return "{" + ", ".join(f"{name}: {shape}" if shape else name for name, shape in fields) + "}"


def _with_secrets(context: Context, arguments: dict[str, Any], path: str | None) -> Any:
    """The arguments with the secrets of the file at `path` in place of their markers, so that an edit keeps them."""
    files, versions = context.files, []
    if path:
        real = files.view.spelled(context.policy.resolve(path))
        versions = [files.view.read(real), seen.viewed if (seen := files.last_seen(real)) else None]
    original = "\n".join(file.text for file in versions if file)
    return with_strings(arguments, lambda text: files.workspace.redactor.restore(text, original))


def _capped(text: str, limit: int, redactor: Redactor) -> str:
    """Cut the middle out of an overlong result. Tools that can page cut their own output before this applies."""
    slack = 2000
    if len(text) <= limit + slack:
        return text
    half = limit // 2
    head, tail = redactor.excerpt(text, 0, half), redactor.excerpt(text, len(text) - half, len(text))
    return f"{head}\n[{len(text) - 2 * half:,} characters cut. Ask for less at once.]\n{tail}"
