"""Conversations and tool calls in tables, logs and OpenTelemetry spans."""
