"""Layers of settings, and what a project or an editor may not widen."""

import pytest

from galley.app.configuration import load_configuration
from galley.app.project_files import project_files
from galley.errors import UsageError
from galley.settings import Settings
from galley.workspace.folders import config_folder
from tests.support.files import write_tree

WIDENING = [
    'allow_commands = ["rm"]',
    'allow_hosts = ["example.com"]',
    'expose = [".env"]',
    'secret_paths = ["!.env"]',
    'sandbox = "copy"',
    'confinement = "none"',
    'provider = "vertex"',
    "max_cost = 500",
    'model = "unpriced-model"',
    'small_model = "unpriced-model"',
    'otel_endpoint = "http://localhost:1"',
    '[mcp_servers.x]\ncommand = "x"',
    '[language_servers.x]\ncommand = "x"',
]


def test_later_layers_win_and_secrets_add_up(tmp_path):
    write_tree(
        config_folder(),
        {"config.toml": 'model = "a"\nsmall_model = "a"\nmax_steps = 500\nsecret_paths = ["a"]'},
    )
    write_tree(
        tmp_path,
        {
            "galley.toml": b'\xef\xbb\xbfmodel = "claude-opus-5-6"\r\nmax_steps = 200\r\nsecret_paths = ["\xc3\xa9"]'
        },
    )
    loaded = load_configuration(str(tmp_path), {"model": "claude-haiku-5-5", "mode": "ask"}, {"mode": "plan"})
    assert loaded.warnings == ()
    assert loaded.settings == Settings(
        model="claude-haiku-5-5", small_model="a", max_steps=200, mode="plan", secret_paths=("a", "é")
    )


@pytest.mark.parametrize("text", WIDENING)
def test_a_project_widens_access_only_with_trust_in_that_content(tmp_path, text):
    root = str(write_tree(tmp_path, {"galley.toml": text}))
    assert load_configuration(root).settings == Settings()
    assert "galley trust" in load_configuration(root).warnings[0]
    project_files(root)[-1].trust()
    assert load_configuration(root).settings != Settings()
    write_tree(tmp_path, {"galley.toml": text + "\n# changed"})
    assert load_configuration(root).settings == Settings()


def test_an_editor_never_widens_access(tmp_path):
    project_files(str(tmp_path))[-1].trust()
    loaded = load_configuration(
        str(tmp_path), {"allow_commands": ["rm"], "max_steps": 3, "model": "unpriced"}
    )
    assert (loaded.settings, len(loaded.warnings)) == (Settings(max_steps=3), 2)


def test_a_projects_model_needs_a_price_at_the_provider_that_is_used(tmp_path):
    root = str(write_tree(tmp_path, {"galley.toml": 'model = "gpt-5"'}))
    assert load_configuration(root).settings.model == Settings().model
    assert load_configuration(root, flags={"provider": "foundry"}).settings.model == "gpt-5"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("max_step = 3", "Did you mean `max_steps`"),
        ("max_steps = 0", "max_steps"),
        ("max_cost = nan", "max_cost"),
        ('effort = "LOW"', "Use one of: high, low, max, medium, xhigh"),
        ('# Café\r\nmodel =\u00a0"x"', "line 2.* is a no-break space"),
        ("model = “x”", "is a left double quotation mark"),
        ('check = "pytest"', "check"),
        ('check = [{comand = "x"}]', "comand"),
        ("[mcp_servers.x]", "`command` or `url`"),
        ("model = ", "line 1|end of document"),
        ("x = " + "[" * 5000, "not valid TOML"),
        ('model = "x"'.encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_setting_names_its_file_and_its_cause(tmp_path, content, cause):
    with pytest.raises(UsageError, match=cause) as raised:
        load_configuration(str(write_tree(tmp_path, {"galley.toml": content})))
    assert "galley.toml" in str(raised.value)
