"""A site whose visitors sign up and log in by voice. Its README says how to run it."""

import os
import secrets
from pathlib import Path
from typing import Annotated

import httpx2
from fastapi import Body, Cookie, Depends, FastAPI, HTTPException, Response
from fastapi.responses import HTMLResponse

SAYSO = os.environ.get("SAYSO_URL", "http://127.0.0.1:8000")
CONSENT = "I agree that recordings of my voice, and a voiceprint made from them, are kept to check my logins."

app = FastAPI()
sayso = httpx2.Client(base_url=f"{SAYSO}/v1", headers={"Authorization": f"Bearer {os.environ['KEY']}"}, timeout=30)
sessions: dict[str, dict] = {}  # Your framework has a better place for these.


def new_session(response: Response, **values: str) -> dict:
    key = secrets.token_urlsafe()
    response.set_cookie("session", key, httponly=True, samesite="strict")
    return sessions.setdefault(key, values)


def own_session(response: Response, session: Annotated[str, Cookie()] = "") -> dict:
    return sessions[session] if session in sessions else new_session(response)


Session = Annotated[dict, Depends(own_session)]
Text = Annotated[str, Body(embed=True)]


def ask(path: str, **options: object) -> dict:
    answer = sayso.post(path, **options)
    if answer.is_error:
        raise HTTPException(answer.status_code, answer.json()["code"])
    return answer.json()


def issue(session: dict, name: str, action: str) -> dict:
    """The secret goes to the browser. The id stays here, so that only this visitor can have the outcome."""
    token = ask("/tokens", json={"profile": name, "action": action})
    session["token"] = token["id"], action
    return {"secret": token["secret"]}


@app.get("/", response_class=HTMLResponse)
def page() -> str:
    html = Path(__file__).with_name("index.html").read_text("utf-8")
    return html.replace("{sayso}", SAYSO).replace("{consent}", CONSENT)


@app.post("/sign-up")
def sign_up(session: Session, name: Text, phrase: Text) -> dict:
    """Whoever enrols a name can log in as it. For an account that exists, ask for its password first."""
    profile = {"name": name, "phrase": phrase, "consent": {"text": CONSENT}}
    ask("/profiles", json=profile, params={"restart": session.get("signing_up") == name})
    session["signing_up"] = name
    return issue(session, name, "enrol")


@app.post("/log-in")
def log_in(session: Session, name: Text) -> dict:
    return issue(session, name, "verify")


@app.post("/finish")
def finish(session: Session, response: Response) -> dict:
    """The browser only says when to ask. Sayso says who got in, and says it once."""
    if "token" not in session:
        raise HTTPException(409, "not_finished")
    token_id, action = session["token"]
    name = ask(f"/tokens/{token_id}/redeem", params={"action": action})["profile"]
    session.clear()
    return new_session(response, user=name)


@app.post("/log-out")
def log_out(session: Session) -> dict:
    session.clear()
    return {}


@app.get("/me")
def me(session: Session) -> dict:
    return {"user": session.get("user")}
