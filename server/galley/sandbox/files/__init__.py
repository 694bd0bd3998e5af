"""How commands see the files: the back ends `overlay` and `copy`."""
