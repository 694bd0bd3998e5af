import configparser
import pkgutil

from . import slugs


def address(title):
    return f"/{slugs.slug(title)}/"


def apply_filter(name, text):
    settings = configparser.ConfigParser()
    settings.read("site.ini")
    return pkgutil.resolve_name(settings["filters"][name])(text)
