import users
from users import find_user as look_up


def chain_of_command(login):
    chain = []
    while user := look_up(login):
        chain.append(login)
        login = user["boss"]
    return chain


def known(logins):
    return list(filter(users.find_user, logins))
