import json
import os


def test_config_names_the_source_that_wins_in_this_folder(here, home, project, monkeypatch):
    home.mkdir()
    (home / "config.toml").write_text(
        f'model = "a"\nslots = 1\neffort = "low"\napply = "manual"\n'
        f'[projects."{project}"]\ncheck = "pytest"\napply = "on_success"\n'
    )
    (home / ".env").write_text("OSSBRIDGE_SLOTS=2\nOSSBRIDGE_EFFORT=medium\n")
    monkeypatch.setenv("OSSBRIDGE_EFFORT", "high")
    monkeypatch.setenv("OSSBRIDGE_SLOTS", "")
    monkeypatch.delenv("OSSBRIDGE_APPLY")
    expected = {
        "model": ["a", "config.toml"],
        "slots": [2, "OSSBRIDGE_SLOTS in .env"],
        "effort": ["high", "$OSSBRIDGE_EFFORT"],
        "server_url": [os.environ["GPT_OSS_SERVER_URL"], "$GPT_OSS_SERVER_URL"],
        "home": [str(home), "$OSSBRIDGE_HOME"],
        "apply": ["on_success", "[projects] in config.toml"],
        "check": ["pytest", "[projects] in config.toml"],
        "max_mode": ["auto", "default"],
    }
    shown = json.loads(here("config", "--json").stdout)
    assert {name: list(shown[name].values()) for name in expected} == expected
    assert ["effort", "high", "$OSSBRIDGE_EFFORT"] in [line.split() for line in here("config").stdout.splitlines()]
    elsewhere = json.loads(here("config", "--json", "--cwd", str(home)).stdout)
    assert (elsewhere["apply"], elsewhere["check"]["value"]) == ({"value": "manual", "from": "config.toml"}, None)
    here("config", "--cwd", "absent", status=2)


def test_config_hides_every_secret(here, home, monkeypatch):
    home.mkdir()
    (home / "config.toml").write_text(
        'token = "hush"\nsearch_url = "http://localhost/find?key=hush"\n'
        '[mcp_servers.docs]\ncommand = ["docs", "--key", "hush"]\nenv = {KEY = "hush"}\n'
    )
    monkeypatch.delenv("GPT_OSS_SERVER_URL")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://me:hu@sh@localhost:8000/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "hush")
    printed = here("config", "--json").stdout
    assert "hush" not in printed + here("config").stdout
    shown = json.loads(printed)
    assert shown["api_key"] == {"value": "(hidden)", "from": "$OPENAI_API_KEY"}
    assert shown["server_url"] == {"value": "http://(hidden)@localhost:8000", "from": "$OPENAI_BASE_URL"}
    assert shown["mcp_servers"]["value"] == ["docs"]
