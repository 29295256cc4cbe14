from flask import Flask

from noticeboard import notices, storage


def create_app(database="notices.sqlite3"):
    app = Flask(__name__)
    app.config.update(DATABASE=database, SECRET_KEY="example")
    app.register_blueprint(notices.blueprint, url_prefix="/notices")
    app.cli.add_command(storage.clear)
    app.teardown_appcontext(storage.disconnect)
    return app
