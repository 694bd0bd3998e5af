"""What a test runner reported, test by test. Everything here is a pure function of text."""
