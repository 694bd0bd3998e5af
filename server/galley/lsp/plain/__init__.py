"""The whole interface in standard LSP, for editors with no plugin: documents, code actions and messages."""
