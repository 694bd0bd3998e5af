class CycleError(Exception):
    def __init__(self, names):
        self.names = sorted(set(names))
        super().__init__(f"These need each other: {', '.join(self.names)}")
