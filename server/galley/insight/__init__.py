"""Replay, statistics, evals and OpenTelemetry, all from session logs."""
