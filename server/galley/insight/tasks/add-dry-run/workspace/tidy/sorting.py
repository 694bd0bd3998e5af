def sort_files(folder, lower):
    for path in sorted(folder.iterdir()):
        if path.is_file() and path.suffix and not path.name.startswith("."):
            name = (path.name.lower() if lower else path.name).replace(" ", "_")
            target = free_name(folder / path.suffix[1:].lower() / name)
            target.parent.mkdir(exist_ok=True)
            path.rename(target)
            yield f"{path.name} -> {target.parent.name}/{target.name}"


def free_name(path):
    candidate, number = path, 1
    while candidate.exists():
        number += 1
        candidate = path.with_stem(f"{path.stem}-{number}")
    return candidate
