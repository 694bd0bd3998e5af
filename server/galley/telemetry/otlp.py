"""OTLP over HTTP. Importing this needs the `otel` extra.

The SDK is not used: OTEL_* variables that are set for other programs would redirect, sample or label the spans.
"""

import os
from collections.abc import Iterable, Iterator, Mapping

import httpx2
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, Span
from opentelemetry.util.re import parse_env_headers

from galley import __version__
from galley.errors import GalleyError
from galley.settings import Settings
from galley.telemetry.conventions import key_values, spans_of
from galley.telemetry.trace import Run
from galley.text.display import visible

SECONDS = 5.0
BATCH_BYTES = 1 << 20
_PATH = "/v1/traces"


def export(run: Run, settings: Settings) -> None:
    try:
        url = httpx2.URL(settings.otel_endpoint or "")
        if url.scheme not in ("http", "https") or not url.host:
            raise GalleyError("`otel_endpoint` must be an address such as http://localhost:4318.")
        url = url.copy_with(path=url.path.rstrip("/").removesuffix(_PATH) + _PATH)
        headers = {**_ambient_headers(url), "content-type": "application/x-protobuf"}
        with httpx2.Client(timeout=SECONDS, headers=headers) as client:
            for batch in _batches(spans_of(run, settings)):
                response = client.post(url, content=_request(batch).SerializeToString())
                if not response.is_success:
                    raise GalleyError(f"{visible(url.host)} answered with status {response.status_code}.")
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        # The library's own words may quote the address or a header, and so a password.
        raise GalleyError(f"`otel_endpoint` cannot be reached ({type(error).__name__}).") from error


def _ambient_headers(url: httpx2.URL) -> Mapping[str, str]:
    """The standard headers, unless the standard address shows that they are another collector's."""
    address, headers = (
        os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")
        for name in ("ENDPOINT", "HEADERS")
    )
    theirs = httpx2.URL(address or url)
    is_ours = (theirs.scheme, theirs.netloc) == (url.scheme, url.netloc)
    return parse_env_headers(headers, liberal=True) if headers and is_ours else {}


def _batches(spans: Iterable[Span]) -> Iterator[list[Span]]:
    batch: list[Span] = []
    size = 0
    for span in spans:
        if batch and size + span.ByteSize() > BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(span)
        size += span.ByteSize()
    yield batch


def _request(spans: list[Span]) -> ExportTraceServiceRequest:
    resource = Resource(attributes=key_values({"service.name": "galley", "service.version": __version__}))
    scope = ScopeSpans(scope=InstrumentationScope(name="galley", version=__version__), spans=spans)
    return ExportTraceServiceRequest(resource_spans=[ResourceSpans(resource=resource, scope_spans=[scope])])
