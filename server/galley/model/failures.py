"""Says what an HTTP error means for the run, in one sentence with the next thing to try."""

import contextlib
import email.utils
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from galley.model.types import ModelError

CREDENTIALS = {
    "anthropic": "ANTHROPIC_API_KEY",
    "bedrock": "your AWS credentials",
    "vertex": "your Google Cloud credentials",
    "foundry": "ANTHROPIC_FOUNDRY_API_KEY",
}
ADDRESSES = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "bedrock": "AWS_REGION",
    "vertex": "CLOUD_ML_REGION",
    "foundry": "ANTHROPIC_FOUNDRY_RESOURCE",
}
STATUS_IN_STREAM = {
    "invalid_request_error": 400,
    "exceed_context_size_error": 400,
    "validationException": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}
# The SDK says to go by an error's code, since its wording may change. Only some errors have one.
UNPAID_CODES = (
    "contract_spend_limit_reached",
    "enforced_spend_limit_reached",
    "linked_organization_spend_limit_reached",
)
OVERFLOW_CODES = ("request_json_values_limit_exceeded",)
INVALID_HISTORY_CODES = ("image_dimensions_too_large", "media_processing_failed")
OVERFLOW = r"(?i)(prompt|input) is too long|exceeds? (the available )?context|maximum context length"
INVALID_HISTORY = r"(?i)\bimages?\b|\bsignature\b|thinking`? blocks?"
WINDOW = r"> (\d+)|maximum context length is (\d+)"
LONGEST_QUOTE = 300
GATEWAY_HINT = (
    'If your gateway wants the key in another header, set ANTHROPIC_CUSTOM_HEADERS="x-api-key: KEY".'
)


@dataclass
class RefusedError(ModelError):
    """The endpoint answered with an error. `complaint` is in its own words."""

    status: int = 0
    complaint: str = ""
    window: int | None = None
    """The context window, where an overflow names it."""
    unserved: bool = False
    """The endpoint lacks this part of the API."""


def quote(text: object) -> str:
    """Text from outside, as part of one printable line."""
    line = "".join(each for each in " ".join(str(text).split())[:LONGEST_QUOTE] if each.isprintable())
    return line.rstrip(".")


@dataclass(frozen=True)
class RequestTarget:
    provider: str
    host: str
    model: str


def refusal(status: int, body: object, headers: Mapping[str, str], at: RequestTarget) -> RefusedError:
    error = _error_object(body)
    if status < 300:
        status = STATUS_IN_STREAM.get(str(error.get("type")), 500)
    said = quote(error.get("message") or error.get("type") or "no reason given")
    code = details.get("error_code") if isinstance(details := error.get("details"), dict) else None
    overflows = code in OVERFLOW_CODES or "n_ctx" in error or re.search(OVERFLOW, said)
    failure = RefusedError(f"{at.host} refused the request ({said}).", "fatal", status=status, complaint=said)
    if status in (401, 403):
        # An endpoint may repeat the key that it did not like.
        reason = f" ({said})" if status == 403 else ""
        failure.message = f"{at.host} refused access{reason}: check {CREDENTIALS[at.provider]}."
        if status == 401 and at.provider == "anthropic" and at.host != "api.anthropic.com":
            failure.message += f" {GATEWAY_HINT}"
    elif status == 402 or "credit balance" in said or code in UNPAID_CODES:
        failure.message = f"The account cannot pay ({said}): add credit or raise its limit, then continue."
    elif status == 413 or (status == 400 and overflows):
        failure.message = f"The conversation is too long for the model ({said})."
        failure.kind, failure.window = (
            "overflow",
            _window(error, said) if status == 400 and code not in OVERFLOW_CODES else None,
        )
    elif (status == 404 and (at.model in said or "model" in said.lower())) or "model identifier" in said:
        failure.message = f"{at.host} has no model {quote(at.model)}: set `model` to one that it offers."
    elif status == 400 and (code in INVALID_HISTORY_CODES or re.search(INVALID_HISTORY, said)):
        failure.kind = "invalid_history"
    elif status in (404, 405, 501):
        failure.message = f"{at.host} does not serve the Messages API there: check {ADDRESSES[at.provider]}."
        failure.unserved = True
    elif status in (408, 409, 429) or status >= 500:
        trouble = "is limiting your rate" if status == 429 else "is overloaded or failing"
        failure.message = f"{at.host} {trouble} ({said})."
        failure.kind = "transient"
    if headers.get("x-should-retry") == "false" and failure.kind == "transient":
        failure.kind = "fatal"
    elif headers.get("x-should-retry") == "true" and failure.kind == "fatal":
        failure.kind = "transient"
    failure.retry_after = _retry_after(headers) if failure.kind == "transient" else None
    return failure


def _error_object(body: object) -> dict[str, Any]:
    """The error in a body. Anthropic nests it under `error`, Google may put that in a list, and AWS does neither."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        body = body.get("error", body)
    return body if isinstance(body, dict) else {"message": body}


def _window(error: dict[str, Any], said: str) -> int | None:
    if isinstance(error.get("n_ctx"), int):
        return int(error["n_ctx"])
    named = re.search(WINDOW, said)
    return int(named[1] or named[2]) if named else None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds to wait, from a header in milliseconds, seconds or as a date. None for a time that has passed."""
    seconds = 0.0
    with contextlib.suppress(ValueError, OverflowError):
        header = headers.get("retry-after", "")
        date = email.utils.parsedate_tz(header)
        seconds = email.utils.mktime_tz(date) - time.time() if date else float(header)
    with contextlib.suppress(ValueError):
        seconds = float(headers.get("retry-after-ms", "")) / 1000
    return seconds if 0 < seconds < math.inf else None
