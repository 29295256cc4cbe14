import pytest

from noticeboard import create_app


@pytest.fixture
def app(tmp_path):
    return create_app(tmp_path / "test.sqlite3")


@pytest.fixture
def client(app):
    return app.test_client()
