"""Running commands on a snapshot of the draft. Start with `sandbox.py`, then `executor.py`."""
