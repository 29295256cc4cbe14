from flask import Blueprint, abort, redirect, request, url_for

from noticeboard.storage import connect

blueprint = Blueprint("notices", __name__)


@blueprint.post("/")
def pin():
    title = request.form["title"]
    if not title:
        return {"error": "A notice needs a title."}, 400
    added = connect().execute("INSERT INTO notice (title) VALUES (?)", (title,))
    return redirect(url_for(".show", notice_id=added.lastrowid))


@blueprint.get("/<int:notice_id>")
def show(notice_id):
    row = connect().execute("SELECT title FROM notice WHERE id = ?", (notice_id,)).fetchone()
    if row is None:
        abort(404)
    return {"id": notice_id, "title": row[0]}
