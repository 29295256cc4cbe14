"""Applications get tests without a model, and their development data is left alone."""

import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
QUICK = "--llmgen-skip=explore"


def shown_in_the_docs(first_word):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/applications.md").read_text(), re.DOTALL)
    return next(block for block in blocks if block.startswith(first_word))


def written(project):
    return "".join(text.decode() for name, text in project.generated().items() if name.endswith(".py"))


def test_the_example_gets_the_tests_that_the_docs_show(project):
    shutil.copytree(ROOT / "examples/noticeboard", project.root, dirs_exist_ok=True)
    # No fixture leads to this app, so its route would work on the real file.
    legacy = """
        import sqlite3
        from flask import Flask

        site = Flask(__name__)

        @site.post("/wipe")
        def wipe():
            with sqlite3.connect(site.root_path + "/../notices.sqlite3") as database:
                return {"removed": database.execute("DELETE FROM notice").rowcount}
    """
    project.write({"noticeboard/legacy.py": legacy})
    development = project.root / "notices.sqlite3"
    with closing(sqlite3.connect(development)) as database:
        database.executescript("CREATE TABLE notice (title); INSERT INTO notice VALUES ('Lost cat');")
    before = development.read_bytes()

    assert project.llmgen(QUICK).code == 0

    assert development.read_bytes() == before
    assert "wipe" not in written(project)
    for test in shown_in_the_docs("def test").split("\n\n\n"):
        assert test in written(project)


def test_django_code_gets_rows_in_the_test_database_and_the_projects_test_case(project, monkeypatch):
    if not (ROOT / "build/plugins/factory").is_dir() and not os.environ.get("CI"):
        pytest.skip("needs `make build/plugins`")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "build/plugins"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p pytest_llmgen.plugin -p pytest_django.plugin")
    project.write(
        {
            "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = club.settings\npythonpath = .\n",
            "club/__init__.py": "",
            "club/settings.py": """
                INSTALLED_APPS = ["club"]
                DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "real.sqlite3"}}
                DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
                ROOT_URLCONF = "club.urls"
                SECRET_KEY = "example"
            """,
            "club/models.py": """
                from django.db import models

                class Team(models.Model):
                    name = models.CharField(max_length=20)

                class Trophy(models.Model):
                    year = models.IntegerField()

                    def engraving(self):
                        return f"Winners {self.year}"

                def rivals(team):
                    return Team.objects.count() + team.pk
            """,
            "club/urls.py": """
                from django.http import JsonResponse
                from django.shortcuts import get_object_or_404
                from django.urls import include, path
                from club.models import Team

                def team(request, pk):
                    return JsonResponse({"name": get_object_or_404(Team, pk=pk).name})

                urlpatterns = [path("club/", include([path("teams/<int:pk>/", team)]))]
            """,
            "tests/factories.py": """
                import factory

                class TrophyFactory(factory.django.DjangoModelFactory):
                    year = 1988

                    class Meta:
                        model = "club.Trophy"
            """,
            "tests/__init__.py": "",
            "tests/test_club.py": """
                from django.test import TestCase

                class HomeTest(TestCase):
                    def test_no_home(self):
                        self.assertEqual(self.client.get("/").status_code, 404)
            """,
        }
    )

    assert project.llmgen(QUICK).code == 0

    assert not (project.root / "real.sqlite3").exists()
    assert "from django.test import TestCase" in written(project)
    assert "django_db" not in written(project)
    assert 'self.client.get(f"/club/teams/{team.pk}/")' in written(project)
    assert 'self.assertEqual(response.json(), {"name": "a team"})' in written(project)
    assert "TrophyFactory()" in written(project)
    assert '"Winners 1988"' in written(project)
    assert 'rivals(Team.objects.create(name="a team"))' in written(project)

    urls = project.root / "club/urls.py"
    urls.write_text(urls.read_text().replace('{"name":', '{"title":'))
    assert project.llmgen("--llmgen-refresh").code == 0
    assert 'self.assertEqual(response.json(), {"title": "a team"})' in written(project)


def test_a_model_is_told_what_a_plugins_adapter_finds(project, model):
    project.write(
        {
            "pytest.ini": "[pytest]\npythonpath = .\n",
            "kiosk.py": """
                def prices():
                    return [3]

                class App:
                    routes = {("GET", "/shop/prices"): prices}
            """,
            "tests/conftest.py": shown_in_the_docs("import pytest")
            + "\n\nimport kiosk\n\nclass TinyClient:\n    app = kiosk.App\n\n"
            + "@pytest.fixture\ndef client():\n    return TinyClient()\n",
            "tests/test_kiosk.py": "def test_client(client):\n    assert client.app\n",
        }
    )
    project.pytest("--llmgen", *model.flags, "--llmgen-rounds=1")
    assert "`GET /shop/prices` through `client`" in str(model.requests[0])
