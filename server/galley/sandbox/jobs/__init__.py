"""Jobs: commands that go on in the background, each on a view of the draft that is kept current."""
