from api.options import DEFAULTS, overlay


class Client:
    def __init__(self, **options):
        self.options = overlay(DEFAULTS, options)

    def log_in(self, token):
        self.options["headers"]["Authorization"] = f"Bearer {token}"

    def retry_on(self, status):
        self.options["retry"]["statuses"].append(status)

    def headers(self):
        return dict(self.options["headers"])
