"""The page of `label`, served on loopback to whoever has its address."""

import os
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from typing import TypeAlias
from urllib.parse import urlsplit

from flask import Flask, Response, abort, jsonify, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server

from kernelpac.aliases import JsonDict
from kernelpac.io.file_names import as_text
from kernelpac.jobs.labelling.page_actions import Outcome, PageActions
from kernelpac.jobs.labelling.page_state import page_state
from kernelpac.jobs.labelling.session import Session
from kernelpac.notices import InputError
from kernelpac.reports.items import Items
from kernelpac.reports.labelling import item_picture, labelling_page

_HOST = "127.0.0.1"
# Room for moving every item of the largest collection at once.
_MAX_REQUEST_BYTES = 2**22
# Holds the address under which a notebook's proxy forwards a port of this machine.
_PROXY_VARIABLE = "KERNELPAC_PROXY"
# A browser leaves these out of the origin that it names.
_USUAL_PORTS = {"http": 80, "https": 443}

# Puts the work on disk. It may return something to tell the person.
Save: TypeAlias = Callable[[], str | None]


class _Desk:
    """Answers the requests of all tabs, one at a time."""

    def __init__(self, session: Session, save: Save) -> None:
        self._session = session
        self._save = save
        self._actions = PageActions(session)
        self._lock = threading.Lock()

    def reply(self, verb: str, sent: JsonDict) -> JsonDict:
        """Do what the page asks, save it before it is acknowledged, and tell how things then stand."""
        with self._lock:
            outcome = Outcome()
            news: list[str | None] = []
            # A page that has just opened is told the last change too.
            known_change = "" if verb == "state" else self._session.claim_change
            if verb != "state":
                try:
                    with self._session.all_or_nothing():
                        if verb != "finish":
                            outcome = self._actions.carry_out(verb, sent)
                        news = [self._save()]
                    self._actions.version += 1
                # Whatever went wrong, the person must hear of it.
                except Exception as error:
                    outcome = Outcome(f"That was not saved: {error}")
            news.append(self._pass_over_deleted())
            if self._session.claim_change != known_change:
                news.append(self._session.claim_change)
            return page_state(self._session) | {
                "version": self._actions.version,
                "refusal": outcome.refusal,
                "heldBack": outcome.held_back,
                "news": " ".join(filter(None, news)),
                "finished": verb == "finish" and not outcome.refusal,
            }

    def _pass_over_deleted(self) -> str:
        """Go on to a question whose photo is still there, and say which were not."""
        session = self._session
        paths = session.data.image_paths
        gone = []
        while paths and session.question is not None and not os.path.exists(paths[session.question]):
            gone.append(session.data.items[session.question])
            session.pass_over(session.question)
        if not gone:
            return ""
        self._actions.version += 1
        others = f" and {len(gone) - 1:,} more" if len(gone) > 1 else ""
        return f"No longer in the folder, and so skipped: {gone[0]}{others}."


def application(
    session: Session, secret: str, save: Save, finish: Callable[[], None], proxy: str | None = None
) -> Flask:
    """The page's routes. ``proxy`` is an address under which they may be reached as well."""
    app = _guarded_app(secret, proxy)
    desk = _Desk(session, save)
    data = session.data
    items = Items.of(data)

    @app.get("/<key>/")
    def page(key: str) -> str:
        return labelling_page(as_text(data.source), items)

    @app.get("/<key>/picture/<int:item>/<any(small, large):size>")
    def picture(key: str, item: int, size: str) -> Response:
        try:
            content, media_type = item_picture(items, data.rows, item, large=size == "large")
        except (IndexError, ValueError):
            abort(404)
        return Response(content, mimetype=media_type, headers={"Cache-Control": "private, max-age=3600"})

    @app.get("/<key>/state")
    def state(key: str) -> Response:
        return jsonify(desk.reply("state", {}))

    @app.post("/<key>/<any(act, undo, redo, finish):verb>")
    def act(key: str, verb: str) -> Response:
        reply = desk.reply(verb, {} if verb == "finish" else request.get_json())
        response = jsonify(reply)
        if reply["finished"]:
            response.call_on_close(finish)
        return response

    return app


def _guarded_app(secret: str, proxy: str | None) -> Flask:
    """An application without routes, which admits only who has the ``secret``, and never gives it away."""
    app = Flask(__name__, static_folder=None)
    hosts = [_HOST, "localhost"]
    origins = []
    if proxy is not None:
        hosts.append(str(urlsplit(proxy).hostname))
        origins.append(_origin_of(proxy))
    # A site that points its own name at this machine is refused by that name.
    app.config.update(TRUSTED_HOSTS=hosts, MAX_CONTENT_LENGTH=_MAX_REQUEST_BYTES)

    @app.before_request
    def admit() -> None:
        key = (request.view_args or {}).get("key", "")
        own_origin = request.host_url[:-1]
        # A browser names the origin of every POST, and may leave it out of a GET.
        origin = request.headers.get("Origin", None if request.method == "POST" else own_origin)
        if not secrets.compare_digest(key.encode(), secret.encode()) or origin not in (own_origin, *origins):
            abort(403)

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.setdefault("Cache-Control", "no-store")
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers["X-Frame-Options"] = "DENY"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    @app.errorhandler(Exception)
    def fail(error: Exception) -> Response | HTTPException:
        # Left to itself, Flask would log the request's path, which holds the secret.
        if isinstance(error, HTTPException):
            return error
        cause = as_text(f"{type(error).__name__}: {error}").replace(secret, "...")
        return Response(f"That request failed ({cause}). Your answers are saved.", 500, mimetype="text/plain")

    return app


def _origin_of(address: str) -> str:
    parts = urlsplit(address)
    return f"{parts.scheme}://{parts.netloc.lower()}".removesuffix(f":{_USUAL_PORTS[parts.scheme]}")


def _proxy_address(port: int) -> str | None:
    """Where the user's proxy shows this port, if they named one."""
    pattern = os.environ.get(_PROXY_VARIABLE, "").strip()
    if not pattern:
        return None
    address = pattern.replace("{port}", str(port)).rstrip("/")
    parts = urlsplit(address)
    if parts.scheme not in _USUAL_PORTS or not parts.hostname:
        raise InputError(
            f"{_PROXY_VARIABLE} is not a web address.",
            "Give the proxy's address for the page's port, such as https://hub.example.org/proxy/8000/.",
        )
    return address


class _Silent(WSGIRequestHandler):
    def log(self, *_: object) -> None:
        """A log would hold the secret."""


def serve(session: Session, save: Save, tell: Callable[[str], None], *, port: int, browser: bool) -> None:
    """Serve until the person finishes, or presses Ctrl+C. ``tell`` gets the address."""
    secret = secrets.token_urlsafe(24)
    finished = threading.Event()
    # Bound here, since werkzeug would end the process over a port in use.
    with socket.create_server((_HOST, port)) as listener:
        port = listener.getsockname()[1]
        proxy = _proxy_address(port)
        app = application(session, secret, save, finished.set, proxy)
        server = make_server(_HOST, port, app, threaded=True, request_handler=_Silent, fd=listener.fileno())
        threading.Thread(target=server.serve_forever, daemon=True).start()
        root = proxy or f"http://{_HOST}:{port}"
        address = f"{root}/{secret}/"
        try:
            tell(address)
            if browser:
                webbrowser.open(address)
            # With a timeout, Windows too notices Ctrl+C.
            while not finished.wait(0.5):
                pass
        except KeyboardInterrupt:
            pass
        finally:
            server.shutdown()
            server.server_close()
