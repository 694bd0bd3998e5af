"""What lies beyond the workspace: web pages and MCP servers."""
