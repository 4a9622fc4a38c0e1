import pytest

from ossbridge import Settings, SettingsError


@pytest.fixture(autouse=True)
def folder(home, monkeypatch):
    monkeypatch.delenv("GPT_OSS_SERVER_URL")
    home.mkdir()


def test_a_flag_beats_the_environment_which_beats_dotenv_which_beats_the_config(home, monkeypatch):
    (home / "config.toml").write_text('model = "toml"\n')
    seen = [Settings.load().model]
    (home / ".env").write_text("OSSBRIDGE_MODEL=dotenv\n")
    seen.append(Settings.load().model)
    monkeypatch.setenv("OSSBRIDGE_MODEL", "variable")
    assert [*seen, Settings.load(model=None).model, Settings.load(model="flag").model] == [
        "toml",
        "dotenv",
        "variable",
        "flag",
    ]


def test_nothing_is_read_from_the_current_folder(project, monkeypatch):
    (project / ".env").write_text("OSSBRIDGE_MODE=bypassPermissions\n")
    (project / "config.toml").write_text('mode = "bypassPermissions"\n')
    monkeypatch.chdir(project)
    assert Settings.load().mode is None
    monkeypatch.setenv("OSSBRIDGE_HOME", ".")
    with pytest.raises(SettingsError, match="absolute"):
        Settings.load()


@pytest.mark.parametrize(
    "url", ["box:8000", "http://box:8000/", "http://box:8000/v1", " box:8000/v1/ ", "box:8000/v1/chat/completions"]
)
def test_the_url_may_be_spelt_in_any_usual_way(url, monkeypatch):
    monkeypatch.setenv("GPT_OSS_SERVER_URL", url)
    assert Settings.load().server_url == "http://box:8000"


@pytest.mark.parametrize("table", ["mcp_servers", "agents"])
@pytest.mark.parametrize(
    ("entry", "command"),
    [
        ("command = ['npx', 'a b']", ("npx", "a b")),
        ("command = 'npx'\nargs = ['a b']", ("npx", "a b")),
        ("command = '/my tools/server'\nargs = []", ("/my tools/server",)),
        ("command = 'server'", ("server",)),
    ],
)
def test_a_command_may_be_written_as_other_programs_write_it(home, table, entry, command):
    (home / "config.toml").write_text(f"[{table}.a]\n{entry}")
    assert getattr(Settings.load(), table)["a"].command == command


def test_openais_key_goes_only_with_openais_url(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-real")
    assert Settings.load().api_key is None
    monkeypatch.setenv("OPENAI_BASE_URL", "http://gateway/v1")
    assert Settings.load().api_key.get_secret_value() == "sk-real"
    monkeypatch.setenv("GPT_OSS_SERVER_URL", "http://box")
    assert (Settings.load().server_url, Settings.load().api_key) == ("http://box", None)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("config.toml", b'modle = "x"', "`modle`.*mean .*`model`"),
        ("config.toml", b"auto_compact = 95", "50 to 90"),
        ("config.toml", b"model = gpt-oss", "line 1"),
        ("config.toml", b'server_url = "ftp://box"', "`server_url`"),
        ("config.toml", b'server_url = "box:port"', "`server_url`"),
        ("config.toml", b"[mcp_servers.a]\nenv = {KEY = 'sk-secret'}", "either `command`"),
        ("config.toml", b"[mcp_servers.a]\ncommand = 'npx server sk-secret'", "`command` must be a list"),
        ("config.toml", b"[mcp_servers.a]\ncommand = ''\nargs = ['x']", "`command` must be a list"),
        ("config.toml", b"[agents.a]\ncommand = 'npx'\nargs = 'sk-secret'", "`args` must be a list"),
        ("config.toml", 'model = "x"'.encode("utf-16"), "Save it as UTF-8"),
        (".env", b"OSSBRIDGE_EFFORT=most", "`OSSBRIDGE_EFFORT`"),
        (".env", b"OSSBRIDGE_MODLE=x", "`OSSBRIDGE_MODLE`.*mean .*`OSSBRIDGE_MODEL`"),
        (".env", b"GPT_OSS_SERVER_URL=box:80a", "`GPT_OSS_SERVER_URL`.*such as"),
        (".env", b"# one\nMODEL=x", "`MODEL` is not known"),
        (".env", b"OSSBRIDGE_MODEL=x\nsk-secret and more", "Line 2"),
    ],
)
def test_a_bad_file_is_refused_by_name_without_echoing_a_secret(home, name, content, cause):
    (home / name).write_bytes(content)
    with pytest.raises(SettingsError, match=cause) as error:
        Settings.load()
    assert name in str(error.value)
    assert "sk-secret" not in str(error.value)


@pytest.mark.parametrize("save", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_files_as_people_save_them_give_the_same_settings(home, save):
    (home / "config.toml").write_bytes(save('# mine\nsystem_prompt = """Café\nrules"""\n\n[agents.claude]\n'))
    (home / ".env").write_bytes(save("export OSSBRIDGE_API_KEY='a$b#c' # key\n\nOSSBRIDGE_ALLOWED_HOSTS = a, b  "))
    settings = Settings.load()
    assert (settings.system_prompt, list(settings.agents)) == ("Café\nrules", ["claude"])
    assert (settings.api_key.get_secret_value(), settings.allowed_hosts) == ("a$b#c", ("a", "b"))
