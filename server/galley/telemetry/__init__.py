"""Runs as timed spans, and their export to OpenTelemetry."""
