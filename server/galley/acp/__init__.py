"""The Agent Client Protocol front."""
