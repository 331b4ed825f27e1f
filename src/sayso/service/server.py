"""Starting the service: everything that can be wrong is found, and said in one line, before any worker starts."""

import gc
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial

import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits
from uvicorn.supervisors import Multiprocess

from sayso.accounts import Store, open_store
from sayso.accounts.attempts import cohort
from sayso.accounts.attempts.vetoes import load_model
from sayso.accounts.people import access, galleries
from sayso.errors import SaysoError
from sayso.files import require_writable, whole
from sayso.service import monitoring, settings
from sayso.service.app import create_app
from sayso.service.connections import Connection, Socket
from sayso.service.settings import Settings
from sayso.systems.pretrained.network import Network
from sayso.verifier import Model

FIRST_KEY_FILE = "first-api-key"
# A proxy must give up an idle connection sooner than this, or it may send a request just as the service closes it.
KEEP_ALIVE_SECONDS = 5


def serve(chosen: Settings, say: Callable[[str], None], at_terminal: bool = False) -> None:
    """Serve until SIGINT or SIGTERM, then finish the requests in hand.

    say: shows the operator a line. at_terminal: whether a person reads those lines, so that they may hold a secret.
    """
    load_model(chosen.model).threshold(chosen.far)
    port = chosen.audiosocket_port
    with (
        _listen(chosen.host, chosen.port) as listener,
        nullcontext() if port is None else _listen(chosen.audiosocket_host, port) as audiosocket,
    ):
        with open_store(chosen.store, policy=settings.policy()) as store:
            say(f"Store: {store.database.name}")
            say(f"Key file: {store.keyring.path} (back it up: nothing in the store can be read without it)")
            if not access.keys(store):
                _give_first_key(store, say, at_terminal)
        if audiosocket:
            say(f"AudioSocket on {settings.address(chosen.audiosocket_host, audiosocket.getsockname()[1])}")
        say(f"Serving on http://{settings.address(chosen.host, listener.getsockname()[1])}")

        for name, value in chosen.model_dump(exclude_none=True).items():  # Workers read their settings from here.
            os.environ[settings.PREFIX + name.upper()] = str(value)
        config = uvicorn.Config(
            partial(worker, audiosocket),
            factory=True,
            workers=chosen.workers,
            log_config=monitoring.LOGGING,
            access_log=False,
            server_header=False,
            http=Connection,
            ws=Socket,
            ws_max_size=chosen.max_frame_bytes,
            ws_per_message_deflate=False,
            ws_ping_interval=None,  # A call's audio shows that it is alive.
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=chosen.shutdown_seconds,
            timeout_worker_healthcheck=60,  # On a busy machine, the usual 5 s kills workers that are still starting.
        )
        if chosen.workers > 1:
            with tempfile.TemporaryDirectory(prefix="sayso-metrics-") as folder:
                os.environ[monitoring.SHARED_FOLDER] = folder
                Multiprocess(config, sockets=[listener]).run()
        else:
            for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again once it has finished.
                signal.signal(stop, lambda *_: sys.exit(0))
            uvicorn.Server(config).run([listener])


def _give_first_key(store: Store, say: Callable[[str], None], at_terminal: bool) -> None:
    """Make the administrator's key. Output that goes to no terminal is usually logged, so the key goes to a file."""
    if at_terminal:
        if secret := access.first_key(store):
            say(f"Administrator's API key, shown only this once: {secret}")
        return
    path = store.keyring.path.with_name(FIRST_KEY_FILE)
    try:
        require_writable(path)
    except SaysoError as error:
        say(f"There is no API key yet ({error}). Make one with `sayso keys create admin --scope admin`.")
        return
    if secret := access.first_key(store):
        with whole(path, private=True) as file:
            file.write(f"{secret}\n")
        say(f"Administrator's API key (copy it, then delete the file): {path}")


def worker(audiosocket: socket.socket | None = None) -> FastAPI:
    """Return one worker's application, with its settings from the environment."""
    chosen = settings.read()
    if chosen.workers > 1:
        threading.Thread(target=_stop_with_supervisor, daemon=True).start()
    model = load_model(chosen.model)
    threadpool_limits(1)  # Requests run side by side, so each keeps to one core.
    _warm_up(chosen, store := open_store(chosen.store, policy=settings.policy()), model)
    app = create_app(chosen, store, model)
    app.state.audiosocket = audiosocket
    gc.freeze()  # All of this lasts as long as the process, so the collector need not walk it again.
    return app


def _stop_with_supervisor() -> None:
    """Wait until the supervising process has gone, however it was ended, and then stop this worker in good order."""
    supervisor = multiprocessing.parent_process()
    assert supervisor is not None
    supervisor.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _warm_up(chosen: Settings, store: Store, model: Model) -> None:
    """Start the network and open the cohort, and everyone's voices if asked, so that no caller waits for them."""
    for scorer in (each for fused in model.fused_systems.values() for each in fused.scorers.values()):
        if isinstance(network := getattr(scorer.aligner, "network", None), Network):
            network.start()
    with suppress(SaysoError):  # The first request that needs them will report it.
        cohort.for_store(store, model)
        if chosen.preload_search:
            galleries.current(store, model, None)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        bound = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise SaysoError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    # asyncio turns Nagle's 40 ms delay off only for a socket that names its protocol.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, bound.detach())
