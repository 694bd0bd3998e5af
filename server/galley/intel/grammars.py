"""The languages that Galley parses by itself, and what a definition looks like in each."""

import os
from typing import NamedTuple


class Grammar(NamedTuple):
    """The first three fields are lists of tree-sitter node kinds, parted by spaces."""

    containers: str
    """Definitions whose members are listed too."""
    functions: str
    """Definitions whose insides are private to them."""
    values: str = ""
    """Constants, variables and fields. They count only outside functions."""
    keywords: str = ""
    """A regex for what comes before the name in a definition, where every definition has such a word."""


_SCRIPT = Grammar(
    "class_declaration",
    "function_declaration generator_function_declaration method_definition",
    "variable_declarator field_definition",
)
_TYPESCRIPT = Grammar(
    f"{_SCRIPT.containers} abstract_class_declaration interface_declaration enum_declaration internal_module",
    f"{_SCRIPT.functions} function_signature method_signature abstract_method_signature type_alias_declaration",
    "variable_declarator public_field_definition property_signature",
)
_C = Grammar(
    "struct_specifier union_specifier enum_specifier",
    "function_definition preproc_function_def type_definition",
    "declaration field_declaration preproc_def enumerator",
)

GRAMMARS = {
    "python": Grammar(
        "class_definition", "function_definition", "assignment type_alias_statement", "def|class"
    ),
    "javascript": _SCRIPT,
    "typescript": _TYPESCRIPT,
    "tsx": _TYPESCRIPT,
    "go": Grammar(
        "type_spec",
        "function_declaration method_declaration method_elem type_alias",
        "const_spec var_spec field_declaration",
        r"func(\s*\(.*\))?|type|const|var",
    ),
    "rust": Grammar(
        "struct_item enum_item union_item trait_item impl_item mod_item",
        "function_item function_signature_item type_item macro_definition",
        "const_item static_item field_declaration enum_variant",
        "fn|struct|enum|union|trait|mod|type|const|static|macro_rules!",
    ),
    "java": Grammar(
        "class_declaration interface_declaration enum_declaration record_declaration annotation_type_declaration",
        "method_declaration constructor_declaration",
        "variable_declarator enum_constant",
    ),
    "c": _C,
    "cpp": _C._replace(
        containers=f"{_C.containers} class_specifier namespace_definition",
        functions=f"{_C.functions} alias_declaration concept_definition",
    ),
    "csharp": Grammar(
        "class_declaration interface_declaration struct_declaration enum_declaration record_declaration "
        "namespace_declaration",
        "method_declaration constructor_declaration property_declaration delegate_declaration",
        "variable_declarator enum_member_declaration",
    ),
    "ruby": Grammar("class module", "method singleton_method", "assignment", "def|class|module"),
    "php": Grammar(
        "class_declaration interface_declaration trait_declaration enum_declaration",
        "function_definition method_declaration",
        keywords="function|class|interface|trait|enum",
    ),
}

_EXTENSIONS = {
    "python": ".py .pyi",
    "javascript": ".js .jsx .mjs .cjs",
    "typescript": ".ts .mts .cts",
    "tsx": ".tsx",
    "go": ".go",
    "rust": ".rs",
    "java": ".java",
    "c": ".c",
    # A header may be either, and the grammar of C++ takes nearly all of C.
    "cpp": ".h .cc .cpp .cxx .hh .hpp .hxx",
    "csharp": ".cs",
    "ruby": ".rb .rake",
    "php": ".php",
}
_LANGUAGES = {extension: name for name, each in _EXTENSIONS.items() for extension in each.split()}


def extension_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def language_of(path: str) -> str | None:
    return _LANGUAGES.get(extension_of(path))


def extensions_of(*languages: str) -> tuple[str, ...]:
    return tuple(extension for language in languages for extension in _EXTENSIONS[language].split())
