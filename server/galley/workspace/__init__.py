"""The folders that the editor opened: open buffers over the disk."""
