import subprocess

import pytest

from ossbridge import Bridge, Settings
from support.hosts import until
from support.scripted import say, shell

DATABASE = """
INSTALLED_APPS.append("shop")
DATABASES["default"] = dict(ENGINE="django.db.backends.postgresql", NAME="postgres", USER="app", HOST="localhost")
"""
MODELS = """
from django.db import models

class Order(models.Model):
    lines = models.JSONField()

    @classmethod
    def with_item(cls, item):
        return cls.objects.exclude(lines__contains=[item])
"""
TESTS = """
from django.db import connection
from django.test import TestCase
from shop.models import Order

class Orders(TestCase):
    def test_an_order_is_found_by_its_item(self):
        tea = Order.objects.create(lines=["tea"])
        Order.objects.create(lines=["jam"])
        self.assertEqual((connection.vendor, [*Order.with_item("tea")]), ("postgresql", [tea]))
"""


@pytest.fixture
async def postgres(tmp_path):
    subprocess.run(
        ["initdb", "-U", "app", "-A", "trust", "--no-sync", tmp_path / "db"], check=True, capture_output=True
    )
    with subprocess.Popen(["postgres", "-D", tmp_path / "db", "-k", tmp_path], stderr=subprocess.DEVNULL) as server:
        try:
            await until(lambda: not subprocess.run(["pg_isready", "-q", "-h", "localhost"]).returncode, 60)
            yield
        finally:
            server.terminate()


async def test_djangos_tests_pass_against_postgres_only_on_a_named_port(postgres, installed, model, project):
    python = installed / "django/bin/python"
    for arguments in (["startproject", "site_", "."], ["startapp", "shop"]):
        subprocess.run([python, "-B", "-m", "django", *arguments], cwd=project, check=True)
    with (project / "site_/settings.py").open("a") as settings:
        settings.write(DATABASE)
    (project / "shop/migrations/__init__.py").unlink()
    (project / "shop/models.py").write_text(MODELS)
    (project / "shop/tests.py").write_text(TESTS)
    task = {"cwd": project, "mode": "auto", "check": f"{python} -B manage.py test --noinput"}

    async with Bridge(Settings.load()) as bridge:
        refused = await bridge.run("Fix it", **task)
    assert refused.status == "failed" and "Add 5432 to sandbox_ports" in refused.error and not model.requests

    model.play(shell("sed -i s/exclude/filter/ shop/models.py"), say("Done."))
    async with Bridge(Settings.load(projects={project: {"sandbox_ports": [5432]}})) as bridge:
        receipt = await bridge.run("Fix it", **task)
    assert (receipt.status, receipt.check.passed) == ("completed", True), receipt.to_text()
    assert "fail" in receipt.check.before.lower()
