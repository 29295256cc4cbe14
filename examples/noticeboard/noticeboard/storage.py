import sqlite3

import click
from flask import current_app, g
from flask.cli import with_appcontext


def connect():
    if "database" not in g:
        g.database = sqlite3.connect(current_app.config["DATABASE"], isolation_level=None)
        g.database.execute("CREATE TABLE IF NOT EXISTS notice (id INTEGER PRIMARY KEY, title TEXT)")
    return g.database


def disconnect(error):
    if "database" in g:
        g.database.close()


@click.command()
@click.option("--dry-run", is_flag=True)
@with_appcontext
def clear(dry_run):
    """Take every notice down."""
    if dry_run:
        click.echo("Nothing was removed.")
        return
    removed = connect().execute("DELETE FROM notice").rowcount
    click.echo(f"Removed {removed} notices.")
