"""Leaves out the dependencies that have no wheel for musl, as on Alpine, when Galley is built there.

No environment marker tells musl from glibc, and pip would otherwise try to compile them.
"""

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging import tags


class WithoutCompiledToolsOnMusl(MetadataHookInterface):
    def update(self, metadata):
        if any(platform.startswith("musllinux") for platform in tags.platform_tags()):
            names = tuple(self.config["not-on-musl"])
            metadata["dependencies"] = [
                each for each in metadata["dependencies"] if not each.startswith(names)
            ]
