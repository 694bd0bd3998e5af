import pytest

from galley.errors import GalleyError
from galley.store.consent import Consent, load_consent, save_consent
from galley.store.sessions import workspace_folder


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 2, "always": {"unheard of": []}}', "newer Galley"),
        ("[]", "Delete it"),
        ("{", "Delete it"),
    ],
)
def test_a_newer_file_is_told_from_a_damaged_one(text, message):
    consent = Consent(trusted="digest", always={"http": ["a.test"]})
    save_consent("/project", consent)
    assert load_consent("/project") == consent
    (workspace_folder("/project") / "consent.json").write_text(text)
    with pytest.raises(GalleyError, match=message):
        load_consent("/project")
