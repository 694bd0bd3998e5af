"""Mending Python's imports after definitions have moved to another file. Pure functions.

Say `total` moves from `shop/cart.py` to `shop/sums.py`. Then `sums.py` gets the imports that `total` needs,
`cart.py` loses those that only `total` needed and imports `total` if it still uses it, and every
`from shop.cart import total` elsewhere becomes `from shop.sums import total`.
"""

import os
import re
from dataclasses import dataclass
from pathlib import PurePath

from galley.errors import GalleyError
from galley.intel.python_module import Import, Module


@dataclass(frozen=True)
class Move:
    source: str
    target: str
    top: str
    """The folder from which absolute imports of the source start: the one above its outermost package."""
    moved: Module
    """The definitions alone."""

    def mend_target(self, before: Module, target: Module, rest: Module) -> Module:
        """`before` is the source as it was, `rest` is what stays of it, and `target` has the definitions already."""
        target = target.with_imports(lambda each: None if self._is_moved(self.target, each) else each)
        own = {each.binds: self._origin(self.target, each) for each in target.imports}
        needed = self.moved.uses - self.moved.defines
        is_new = target.text == self.moved.text

        def carried(each: Import) -> Import | None:
            origin = self._origin(self.source, each)
            is_at_home = origin == (_stem(self.target), each.binds)
            if each.binds in needed and not is_at_home:
                if own.get(each.binds, origin) != origin or each.binds in target.defines:
                    raise GalleyError(f"Nothing moved: {each.binds} means something else in the other file.")
            elif each.module != "__future__" and each.name != "*":
                return None
            if own.get(each.binds) == origin or (each.module == "__future__" and not (is_new or needed)):
                return None
            is_relative = each.module.startswith(".")
            return each._replace(module=_relative(self.target, origin[0])) if is_relative else each

        header = Module(before.header(self._named(self.source, self.source, before)))
        # What is kept under `if TYPE_CHECKING` needs that name too.
        needed |= header.with_imports(carried).uses
        header = header.with_imports(carried)
        left = sorted(needed & rest.defines - own.keys() - {each.binds for each in header.imports})
        if clashes := target.defines.intersection(left):
            raise GalleyError(f"Nothing moved: {min(clashes)} means something else in the other file.")
        return target.with_added(header.with_added(self._importing(left, self.source, before)).text)

    def mend_source(self, before: Module, rest: Module) -> Module:
        rest = _without_unused(before, rest)
        is_exported = os.path.basename(self.source) == "__init__.py"
        kept = [each for each in self.moved.defines if each in rest.uses or (is_exported and each[0] != "_")]
        return rest.with_added(self._importing(sorted(kept), self.target, before))

    def mend_user(self, path: str, user: Module) -> Module:
        """`cart.total` becomes `total` with an import of its own, unless the file has another use for that word."""

        def new_module(module: str) -> str:
            if module.startswith("."):
                return _relative(path, _stem(self.target))
            return _absolute(str(PurePath(_stem(self.source)).parents[module.count(".")]), self.target)

        mended = user.with_imports(
            lambda each: (
                each._replace(module=new_module(each.module)) if self._is_moved(path, each) else each
            ),
            nested=True,
        )
        for each in user.imports:
            module = each.module + "." * (each.module[-1:] not in ".") + each.name
            if self._origin(path, Import(module, "", None))[0] == _stem(self.source):
                free = {
                    name for name in self.moved.defines if not re.search(rf"(?<![\w.]){name}\b", user.text)
                }
                mended, names = mended.without_prefixes([each.alias or each.name], free)
                if names:
                    mended = mended.with_added(f"from {new_module(module)} import {', '.join(names)}")
        return _without_unused(user, mended)

    def stale_uses(self, module: Module) -> set[str]:
        """The moved names that it may still take from the source: as `cart.total`, or through `import *`."""
        word = os.path.basename(_stem(self.source))
        aliases = [
            each.binds for each in module.imports if each.alias and each.name.rpartition(".")[2] == word
        ]
        unbound = module.uses - module.defines - {each.binds for each in module.imports}
        return self.moved.defines & (module.attributes_of([word, *aliases]) | unbound)

    def is_circular(self, source: Module, target: Module) -> bool:
        pairs = (self.source, source, self.target), (self.target, target, self.source)
        return all(
            any(self._origin(path, each)[0] == _stem(other) for each in module.imports)
            for path, module, other in pairs
        )

    def _importing(self, names: list[str], path: str, before: Module) -> str:
        """The statement that takes `names` from the source or the target into the other, in the source's style."""
        importer = self.target if path == self.source else self.source
        return f"from {self._named(path, importer, before)} import {', '.join(names)}\n" if names else ""

    def _named(self, path: str, importer: str, before: Module) -> str:
        package = PurePath(os.path.relpath(self.source, self.top)).parts[0]
        is_absolute = self.top == os.path.dirname(self.source) or any(
            each.module.partition(".")[0] == package for each in before.imports
        )
        is_absolute = is_absolute and not any(each.module.startswith(".") for each in before.imports)
        return _absolute(self.top, path) if is_absolute else _relative(importer, _stem(path))

    def _is_moved(self, path: str, each: Import) -> bool:
        return each.name in self.moved.defines and self._origin(path, each)[0] == _stem(self.source)

    def _origin(self, path: str, each: Import) -> tuple[str, str]:
        """The module that an import in `path` names, as a path without `.py`, and the name that it takes from it."""
        dotted = each.module.lstrip(".")
        if level := len(each.module) - len(dotted):
            up = [os.pardir] * level
            return os.path.normpath(os.path.join(path, *up, *dotted.split("."))), each.name
        # Without `__init__.py` files, the name may start at any folder above `top`.
        for top in (self.top, *map(str, PurePath(self.top).parents)) if dotted else ():
            if (stem := os.path.join(top, *dotted.split("."))) in (_stem(self.source), _stem(self.target)):
                return stem, each.name
        return dotted, each.name if dotted else each.binds + "=" + each.name


def _without_unused(before: Module, after: Module) -> Module:
    """An import that was unused before stays, since another file may take it from here."""
    unused = before.uses - after.uses
    rest = after.with_imports(lambda each: None if each.binds in unused else each)
    # An `if TYPE_CHECKING` may have gone with its last import.
    return rest if rest.uses == after.uses else _without_unused(after, rest)


def _stem(path: str) -> str:
    return path.removesuffix(".py").removesuffix(f"{os.sep}__init__")


def _absolute(top: str, path: str) -> str:
    parts = PurePath(os.path.relpath(_stem(path), top)).parts
    if not all(map(str.isidentifier, parts)):
        raise GalleyError("Nothing moved: Python could not import the other file from here.")
    return ".".join(parts)


def _relative(importer: str, stem: str) -> str:
    parts = PurePath(os.path.relpath(stem, os.path.dirname(importer))).parts
    return "." * (1 + parts.count(os.pardir)) + ".".join(each for each in parts if each != os.pardir)
