"""The terminal front: showing a run, asking questions and reviewing a proposal."""
