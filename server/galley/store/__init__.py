"""What outlives the process: session logs, memory and trust."""
