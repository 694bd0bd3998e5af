from settings import setting


def deliver(connection, message):
    connection.send(message)
    for _ in range(1 + setting("mail", "retries")):
        if reply := connection.wait(seconds=setting("mail", "timeout")):
            return reply
    raise TimeoutError
