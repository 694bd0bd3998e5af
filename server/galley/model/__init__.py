"""The Anthropic API. Nothing else imports its SDK."""
