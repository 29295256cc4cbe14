"""The built-in adapters. They run in the sandbox, and import no framework that the project has not."""

from pytest_llmgen._python.frameworks.adapters.click import Click, Typer
from pytest_llmgen._python.frameworks.adapters.django import Django
from pytest_llmgen._python.frameworks.adapters.fastapi import FastAPI
from pytest_llmgen._python.frameworks.adapters.flask import Flask
from pytest_llmgen._python.frameworks.protocol import Framework

BUILT_IN: tuple[Framework, ...] = (Flask(), FastAPI(), Django(), Click(), Typer())
PACKAGES = ("flask", "fastapi", "django", "rest_framework", "click", "rich_click", "typer")
"""A project that imports none of these is not asked."""
