import sys
import types

from pytest_llmgen._core.secrets.credentials import credential_start, held_credentials

# Put together here, so that secret scanners don't take this file for a leak.
KEY = "ghp_" + "Zy9x" * 9


def test_credentials_are_found_by_name_in_settings_and_the_environment(monkeypatch):
    settings = types.ModuleType("shop.settings")
    vars(settings).update(
        SMTP_PASSWORD="in-a-global-1",
        DATABASES={"default": {"PASSWORD": "in-a-dict-2", "NAME": "innocent-3"}},
        Config=type("Config", (), {"api_key": "in-a-class-4"}),
        DEFAULT_TOKEN="identifier",
        SORT_KEY="created_at",
    )
    monkeypatch.setitem(sys.modules, "shop.settings", settings)
    before = held_credentials()
    monkeypatch.setenv("BILLING_TOKEN", "in-a-variable-5")

    assert held_credentials({"shop"}) - before == {
        "in-a-global-1",
        "in-a-dict-2",
        "in-a-class-4",
        "in-a-variable-5",
    }


def test_a_text_is_safe_up_to_its_first_credential():
    assert credential_start(f"a {KEY} hunter22", {"hunter22"}) == 2
    assert credential_start(f"ab hunter22 {KEY}", {"hunter22"}) == 3
    assert credential_start("innocent", {"hunter22"}) == 8
