"""Which programs and variables a command gets."""

import os
import shutil
import subprocess
import sys

import pytest

from ossbridge import Settings
from ossbridge.workspace import withheld
from ossbridge.workspace.commands.environment import command_environment, environment
from ossbridge.workspace.commands.programs import for_command, project_folders, trusted
from ossbridge.workspace.withheld import withheld_warning


def plant(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho {path}\n")
    path.chmod(0o755)
    return f"{path}\n"


def run(script, root, workdir=None, path=os.defpath):
    argv, env = for_command(["bash", "-c", script], {"PATH": path}, root=root, workdir=workdir or root)
    return subprocess.run(argv, env=env, cwd=workdir or root, capture_output=True, text=True).stdout


def test_the_nearest_of_the_projects_programs_comes_first_up_to_the_top_of_the_repository(project):
    (project / ".git").mkdir()
    plant(project.parent / "node_modules/.bin/stranger")
    plant(project / "node_modules/.bin/tsc")
    expected = [plant(project / path) for path in (".venv/bin/ls", "app/web/node_modules/.bin/tsc")]
    found = run("ls; tsc; stranger; echo $VIRTUAL_ENV", project / "app", project / "app/web")
    assert found == "".join(expected) + f"{project}/.venv\n"


def test_python_works_where_there_is_only_python3(project, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bash").symlink_to(shutil.which("bash"))
    (tmp_path / "bin/python3").symlink_to(os.path.realpath(sys.executable))
    assert run("python -c 'import sys; print(sys.argv[1])' 'a b'", project, path=f"{tmp_path}/bin") == "a b\n"
    own = plant(tmp_path / "bin/python")
    assert run("python; echo $PATH", project, path=f"{tmp_path}/bin") == f"{own}{tmp_path}/bin\n"


def test_a_broken_or_empty_virtualenv_does_not_hide_the_users_python(project):
    packages = project / ".venv/lib/python3.12/site-packages"
    packages.mkdir(parents=True)
    (packages / "_virtualenv.pth").touch()
    plant(project / ".venv/bin/python")
    assert project_folders(project, project) == []
    (packages / "flask").mkdir()
    assert project_folders(project, project) == [project / ".venv/bin"]
    (project / ".venv/bin/python").unlink()
    (project / ".venv/bin/python").symlink_to(project / "gone")
    assert project_folders(project, project) == []


def test_a_virtualenv_in_a_private_copy_is_named_by_the_path_that_commands_see(project, tmp_path):
    plant(tmp_path / "copy/.venv/bin/pytest")
    assert project_folders(project, project, tmp_path / "copy") == [project / ".venv/bin"]


def test_we_start_none_of_the_projects_programs_even_if_the_user_has_them_on_path(project, monkeypatch):
    for path in (".venv/bin/bash", ".venv/bin/helper", "node_modules/.bin/helper", "bin/helper"):
        plant(project / path)
    users = plant(project.parent / "bin/helper")
    folders = (project / ".venv/bin", project / "node_modules/.bin", "bin", project / "bin", project.parent / "bin")
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    monkeypatch.chdir(project)
    assert f"{trusted('helper', project)}\n" == users
    assert run("echo real", project) == "real\n"


SECRETS = {
    "DATABASE_URL": "postgres://app:made-up@db/app",
    "STRIPE_KEY": "made-up-1",
    "RELEASE_TOKEN": "made-up-2",
    "OSSBRIDGE_API_KEY": "made-up-server-key",
    "COPY_OF_KEY": "made-up-server-key",
}


@pytest.fixture
def secrets(monkeypatch):
    for name in set(os.environ) - set(environment(Settings.load())):
        monkeypatch.delenv(name)
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)


def test_pass_env_reaches_commands_alone_and_never_with_our_own_keys(secrets):
    settings = Settings.load(pass_env=["DATABASE_URL", "OSSBRIDGE_API_KEY", "COPY_OF_KEY", "UNSET"])
    assert SECRETS.items() & command_environment(settings).items() == {("DATABASE_URL", SECRETS["DATABASE_URL"])}
    assert not SECRETS.keys() & environment(settings).keys()


async def test_a_failed_check_names_the_withheld_variables_that_are_mentioned(secrets, project):
    (project / "settings.py").write_text("import os\nos.environ['STRIPE_KEY'], os.environ['COPY_OF_KEY']\n")
    (project / "other.py").write_text("NOT_THE_RELEASE_TOKEN = 1\n")
    (project / ".github").mkdir()
    (project / ".github/release.yml").write_text("RELEASE_TOKEN\n")
    warning = await withheld_warning(Settings.load(), project, "pytest", "KeyError: 'DATABASE_URL'")
    assert "DATABASE_URL (named in its output), STRIPE_KEY (named in settings.py). " in warning
    assert "pass_env" in warning and "made-up" not in warning
    passing = Settings.load(pass_env=["DATABASE_URL", "STRIPE_KEY"])
    assert await withheld_warning(passing, project, "pytest", "KeyError: 'DATABASE_URL'") is None


async def test_the_search_for_them_is_bounded_and_begins_at_the_top(secrets, project, monkeypatch):
    monkeypatch.setattr(withheld, "MOST_ENTRIES", 10)
    (project / "app").mkdir()
    for number in range(20):
        (project / f"app/{number:02}.py").write_text("STRIPE_KEY" if number == 19 else "")
    (project / "conftest.py").write_text("DATABASE_URL")
    warning = await withheld_warning(Settings.load(), project, "pytest", "")
    assert "DATABASE_URL" in warning and "STRIPE_KEY" not in warning
