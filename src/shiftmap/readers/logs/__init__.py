"""From other tools' logs to runs."""
