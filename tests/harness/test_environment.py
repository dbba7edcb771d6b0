import os

import pytest

from tests.harness import Az, tool
from tests.harness.environment import isolate


def test_a_developers_own_settings_are_taken_away(monkeypatch, tmp_path):
    own = ["AZURE_CLIENT_SECRET", "AzureWebJobsStorage", "IDENTITY_ENDPOINT", "KUBECONFIG", "https_proxy"]
    for name in own:
        monkeypatch.setenv(name, "the developer's")

    isolate(monkeypatch, tmp_path)

    assert "the developer's" not in os.environ.values()
    assert os.environ["KUBECONFIG"].startswith(str(tmp_path))


@pytest.mark.parametrize(
    ("given", "missing"), [("IDENTITY_ENDPOINT", "HTTPS_PROXY"), ("HTTPS_PROXY", "IDENTITY_ENDPOINT")]
)
def test_az_does_not_run_without_a_sandbox(given, missing, monkeypatch, tmp_path):
    # With no az to find, even a broken guard starts nothing.
    monkeypatch.setattr("tests.harness.tools.TOOLS", tmp_path)

    with pytest.raises(ValueError, match=missing):
        Az({given: "http://127.0.0.1"})


def test_a_missing_tool_fails_and_says_how_to_get_it():
    with pytest.raises(FileNotFoundError, match="make test"):
        tool("absent")
