from users import find_user


def greeting(login):
    user = find_user(login) or {"name": "stranger"}
    return f"Hello, {user['name']}"
