import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_llmgen._core.secrets import MASK, mask_secrets

MADE_UP = "Zx9Qw8Er7Ty6Ui5Op4As3Df2Gh1Jk0LmNbV"


@pytest.mark.parametrize(
    "template",
    [
        "connect('sk-{}')",
        "connect('ghp_{}')",
        "connect('AIza{}')",
        "connect('eyJ{0}.eyJ{0}.{0}')",
        "URL = 'postgres://app:{}@db/shop'",
        "URL = 'redis://:{}@db'",
        "URL = 'https://example.org/?a=1&api_key={}'",
        "headers = {{'Authorization': 'Bearer {}'}}",
        "SECRET_KEY = 'django-insecure-#{}'",
        "DB_PASSWORD: str = '{}'",
        "API_TOKEN = (\n    '{}'\n)",
        "config['apiKey'] = b'{}'",
        "login(user='ann', passwd=\"it's {}\")",
        "settings = {{'client_secret': '{}'}}",
        "os.environ.get('DB_PASSWORD', '{}')",
        "allowed = password == '{}'",
        "password = SecretStr('{}')",
        "PEM = '''-----BEGIN RSA PRIVATE KEY-----\n{0}\n{0}==\n-----END RSA PRIVATE KEY-----'''",
    ],
)
def test_a_credential_is_masked_and_the_code_stays_code(template):
    masked = mask_secrets(template.format(MADE_UP))
    assert MADE_UP[:8] not in masked
    assert MASK in masked
    ast.parse(masked)


@pytest.mark.parametrize(
    "code",
    [
        "if token == 'lparen': pass",
        "END_TOKEN = '<|end|>'",
        "password = os.environ['DB_PASSWORD']",
        "fields = ('password', 'email')",
        "password = ''",
        "url = f'postgres://{user}:{password}@db'",
        "dsn = f\"password='{password}'\"",
        r"URL = r'([a-z-]+://)([a-z_\d-]+:[a-z_\d-]+@)?'",
        "run('task-runner-for-the-2-long-queues')",
        "raise ValueError('Invalid password: too short')",
    ],
)
def test_ordinary_code_is_left_alone(code):
    assert mask_secrets(code) == code


PIECES = [
    "password",
    "token",
    " = ",
    ": ",
    "'",
    '"',
    "\n",
    "\\",
    "://a:",
    "@",
    MADE_UP,
    "sk-",
    "Bearer ",
    "(",
]


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.sampled_from([*PIECES, "-----BEGIN PRIVATE KEY-----", "-----END"]), max_size=14).map("".join)
)
def test_lines_keep_their_numbers(text):
    assert mask_secrets(text).count("\n") == text.count("\n")
