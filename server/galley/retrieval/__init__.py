"""Finding the code that a task is about, so that the model need not spend its first steps searching."""
