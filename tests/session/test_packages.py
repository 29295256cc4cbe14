"""A monorepo whose packages have tests of their own."""

from support.runs import reply

FIXTURE = "import pytest\n@pytest.fixture\ndef {name}_size():\n    return 3"


def write_monorepo(project, model):
    project.write(
        {"pytest.ini": "[pytest]\npythonpath = north/src south/src\naddopts = --import-mode=importlib"}
    )
    for name in ("north", "south"):
        project.write(
            {
                f"{name}/pyproject.toml": f'[project]\nname = "{name}"',
                f"{name}/src/{name}_lib/__init__.py": "def double(n):\n    return 2 * n",
                f"{name}/tests/conftest.py": FIXTURE.format(name=name),
            }
        )
    test = "from {0}_lib import double\ndef test_it({0}_size):\n    assert double({0}_size) == 6"
    model.answer({f"{name}_lib:double": [reply(test.format(name))] for name in ("north", "south")})


def test_each_package_gets_its_tests_with_its_fixtures_and_can_prune_them(project, model):
    write_monorepo(project, model)

    run = project.llmgen(*model.flags, "--llmgen-report=new.patch")

    files = [f"{name}/tests/generated/test_{name}_lib_generated.py" for name in ("north", "south")]
    assert (run.outcomes, run.report["files"]) == ({"passed": 2}, files)
    assert (run.report["usage"]["requests"], run.report["coverage"]["after"]) == (2, 100)
    assert all(file in (project.root / "new.patch").read_text() for file in files)
    assert not (project.root / "tests").exists()

    project.write({"south/src/south_lib/__init__.py": ""})
    run = project.llmgen("--llmgen-prune")
    assert (run.outcomes, run.report["pruned"]) == ({"passed": 1}, [f"{files[1]}::test_it"])


def test_the_packages_share_one_budget(project, model):
    write_monorepo(project, model)

    run = project.llmgen(*model.flags, "--llmgen-max-tests=1")

    assert (len(run.report["tests"]), run.report["stopped"]) == (1, "max_tests")


def test_a_ledger_that_covers_several_packages_stays_in_charge(project, model):
    write_monorepo(project, model)
    project.llmgen("--llmgen-out=tests/generated", "--llmgen-target=south_lib:double", "--llmgen-skip=seeds")

    run = project.llmgen("--llmgen-target=north_lib:double", "--llmgen-skip=explore")

    assert run.report["files"] == ["tests/generated/test_north_lib_generated.py"]
