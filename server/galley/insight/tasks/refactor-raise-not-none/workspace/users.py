USERS = {"ada": {"name": "Ada", "boss": "lin"}, "lin": {"name": "Lin", "boss": "gone"}, "tmp": {"boss": "ada"}}


def find_user(login):
    return USERS.get(login)


def exists(login):
    return find_user(login) is not None
