def record(folder, line):
    with open(folder / ".tidy.log", "a") as log:
        print(line, file=log)
