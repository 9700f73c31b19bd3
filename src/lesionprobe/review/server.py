"""The review page's server. It holds patient images, so it answers only this machine, with its token.

The token is in no cookie, because a browser would send that to every other server on the machine.
"""

import json
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import waitress
from filelock import FileLock, Timeout
from flask import Flask, Response, abort, render_template, request
from jinja2 import FileSystemLoader
from werkzeug.exceptions import HTTPException

from lesionprobe.base.errors import InputError, lack_of_room
from lesionprobe.base.jobs import log
from lesionprobe.files.paths import REVIEW
from lesionprobe.project.config import Config
from lesionprobe.review.session import Answer, Outdated, Session

_LOOPBACK = "127.0.0.1"
_POLICY = (
    "default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; img-src data:; connect-src 'self'; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)
_MOST_BYTES = 1 << 20  # of a request


def serve(config: Config, port: int) -> None:
    """The study in the working directory, until it is interrupted."""
    try:
        Path(REVIEW).mkdir(parents=True, exist_ok=True)
        lock = FileLock(REVIEW / "lock", timeout=0).acquire()
    except Timeout as error:
        raise InputError(
            "`lesionprobe review` is running for this study already. Open its address."
        ) from error
    except PermissionError as error:
        raise InputError(f"Cannot write to {Path.cwd()}, where the decisions would be saved.") from error
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(f"The port {port} is taken or not allowed. Give another with --port.") from error
    with lock, listener, suppress(KeyboardInterrupt):
        session, token = Session(config), secrets.token_urlsafe(32)
        # Larger bodies would pass through temporary files.
        limits = {
            "inbuf_overflow": 2 * _MOST_BYTES,
            "outbuf_overflow": 1 << 30,
            "max_request_body_size": _MOST_BYTES,
        }
        server = waitress.create_server(make_app(session, token), sockets=[listener], threads=8, **limits)
        threading.Thread(target=session.background.run, daemon=True).start()
        print(f"Open http://{_LOOPBACK}:{listener.getsockname()[1]}/?token={token}")
        print(
            "Whoever has that address can see the images. Ctrl+C stops the server, and loses nothing.",
            flush=True,
        )
        server.run()


def make_app(session: Session, token: str) -> Flask:
    """No route takes a path: a series is named by its id, and the page is one file."""
    app, here = Flask(__name__, static_folder=None), Path(__file__).parent
    app.config["TRUSTED_HOSTS"] = [_LOOPBACK, "localhost"]  # With any port, since a tunnel may have its own.
    app.jinja_loader, nonce = FileSystemLoader([here, here.with_name("explorer")]), secrets.token_urlsafe()

    @app.before_request
    def guard() -> None:
        is_page = request.path == "/"
        given = request.args.get("token", "") if is_page else request.headers.get("X-Token", "")
        if request.origin not in (None, request.host_url.rstrip("/")) or (
            not is_page and request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin"
        ):
            abort(403, "Only the review page itself may ask.")
        if not secrets.compare_digest(given.encode(), token.encode()):
            abort(403, "Open the address that `lesionprobe review` has printed. It is new at every start.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(
            {
                "Content-Security-Policy": _POLICY.format(nonce),
                "Cache-Control": "no-store",
                "Cross-Origin-Resource-Policy": "same-origin",
                "Referrer-Policy": "same-origin",
                "X-Content-Type-Options": "nosniff",
            }
        )
        return response

    @app.errorhandler(Exception)
    def explain(error: Exception) -> tuple[Answer, int]:
        if isinstance(error, HTTPException):
            return {"error": error.description}, error.code or 500
        if isinstance(error, Outdated):
            return {"error": "This image has changed in another tab. This is its present state."}, 409
        if cause := lack_of_room(error, ", and try again"):
            return {"error": f"Nothing was saved. {cause}"}, 507
        if isinstance(error, InputError):
            return {"error": str(error)}, 422
        log.exception("A request failed.")
        return {"error": f"That failed, and the terminal says why: {error}"}, 500

    def answer(method: Callable[..., Answer], series: str, *arguments: Any) -> Answer:
        if series not in session.cohort.entries:
            abort(404, "This link is of a series that the study does not hold. Choose one from the list.")
        with session.background.giving_way():
            return method(series, *arguments)

    @app.get("/")
    def page() -> str:
        return render_template("review.html", nonce=nonce, study=Path.cwd().name)

    @app.get("/state")
    def state() -> Answer:
        return session.state()

    @app.post("/next")
    def following() -> Answer:
        with session.background.giving_way():
            return session.open(series) if (series := session.next()) else {}

    @app.get("/series/<series>/<int:index>")
    def picture(series: str, index: int) -> Answer:
        return answer(session.picture, series, index)

    @app.post("/series/<series>/<any(open, edit, undo, accept, healthy, take_back):action>")
    def act(series: str, action: str) -> Answer:
        given = _body()
        method, *arguments = {
            "open": [session.open],
            "edit": [session.edit, given.get("version"), given.get("edit")],
            "undo": [session.undo, given.get("version")],
            "accept": [session.decide, given.get("version"), False],
            "healthy": [session.decide, given.get("version"), True],
            "take_back": [session.take_back, given.get("version")],
        }[action]
        return answer(method, series, *arguments)

    return app


def _body() -> Any:
    def refuse(_: object = None) -> NoReturn:
        abort(400, "The request is no JSON object of finite numbers.")

    try:
        given = json.loads(request.get_data() or "{}", parse_constant=refuse)
    except ValueError:
        refuse()
    return given if isinstance(given, dict) else refuse()
