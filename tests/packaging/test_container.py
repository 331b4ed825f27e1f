"""No container engine runs in CI. So the Dockerfile's steps run in empty folders, and other programs read deploy/."""

import json
import os
import re
import shlex
import shutil
import ssl
import subprocess
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
import pytest

from sayso.service.server import KEEP_ALIVE_SECONDS
from tests.service.running import listening, until
from tests.service.test_schema import DEMO, DEMO_PHRASE

ROOT = Path(__file__).parents[2]
IMAGE_PATHS = re.compile(r"/opt/|/var/lib/")
# How this machine reaches its package index, which a real build would have by itself.
INDEX = {name: value for name, value in os.environ.items() if re.search(r"^PIP_|INDEX|^SSL_|_PROXY$", name.upper())}

pytestmark = pytest.mark.skipif(not os.environ.get("SAYSO_TEST_CONTAINER"), reason="set SAYSO_TEST_CONTAINER=1")


@dataclass
class Image:
    """What the Dockerfile says, with its paths moved under `root`. Debian's Python stands in for the base image's."""

    root: Path
    environment: dict = field(default_factory=lambda: {"PATH": "/usr/bin:/bin"})
    settings: dict = field(default_factory=dict)

    def build(self):
        text = re.sub(r"(?m)^#.*\n|\\\n", "", (ROOT / "Dockerfile").read_text("utf-8"))
        text = IMAGE_PATHS.sub(lambda found: f"{self.root}{found[0]}", text)
        if os.geteuid():  # Only root can be another user.
            text = text.replace("10001:10001", f"{os.getuid()}:{os.getgid()}")
            text = text.replace("-o 10001 -g 10001", "")
        for line in filter(None, text.splitlines()):
            self.follow(*line.split(maxsplit=1))

    def follow(self, step, rest):
        match step, rest.split():
            case "COPY", ["--from=build", source, target] if source == target:
                shutil.rmtree(self.settings["built_in"])  # Nothing else of that stage is left.
            case "COPY", [*sources, target]:
                for source in sources:
                    assert f"!{source}" in (ROOT / ".dockerignore").read_text().split()
                    copy = shutil.copytree if (ROOT / source).is_dir() else shutil.copy
                    copy(ROOT / source, Path(self.settings["WORKDIR"]) / target)
            case "RUN", _:
                environment = self.environment | INDEX | {"HOME": str(Path.home())}  # For uv's cache.
                subprocess.run(["sh", "-c", rest], cwd=self.settings.get("WORKDIR"), env=environment, check=True)
            case "ENV", _:
                self.environment |= dict(
                    each.split("=", 1) for each in shlex.split(rest.replace("$PATH", self.environment["PATH"]))
                )
            case "FROM", [base, *_]:
                assert base.startswith("python:")
                self.settings = {"built_in": self.settings.get("WORKDIR")}
            case "WORKDIR", _:
                Path(rest).mkdir(parents=True, exist_ok=True)
                self.settings[step] = rest
            case "USER" | "EXPOSE", _:
                self.settings[step] = rest
            case "ENTRYPOINT" | "CMD" | "VOLUME" | "HEALTHCHECK", _:
                self.settings[step] = json.loads(rest[rest.index("[") :])
            case _:
                pytest.fail(f"this test cannot follow the step {step} {rest}")

    def start(self, command, **options):
        user, group = map(int, self.settings["USER"].split(":"))
        who = {} if os.geteuid() else {"user": user, "group": group, "extra_groups": []}
        return subprocess.Popen(
            command, cwd=self.settings["WORKDIR"], env=self.environment, text=True, **who, **options
        )

    def run(self, command):
        with self.start(command, stdout=subprocess.PIPE) as process:
            printed = process.stdout.read()
        assert process.returncode == 0
        return printed.strip()


def free_port():
    with listening() as listener:
        return listener.getsockname()[1]


def answers(client):
    try:
        return client.get("/health").is_success
    except httpx2.TransportError:
        return False


def start_proxy(stack, folder, upstream):
    """Caddy on loopback, with the project's Caddyfile and a certificate of its own making. Returns a client of it."""
    port, text = free_port(), (ROOT / "deploy/caddy/Caddyfile").read_text()
    local = "admin off\ndefault_bind 127.0.0.1\nauto_https disable_redirects"
    (folder / "Caddyfile").write_text(text.replace("sayso:8000", f"127.0.0.1:{upstream}").replace("admin off", local))
    environment = {"HOME": str(folder), "XDG_DATA_HOME": str(folder), "SAYSO_DOMAIN": f"localhost:{port}"}
    log = stack.enter_context((folder / "proxy.log").open("w"))
    proxy = subprocess.Popen([shutil.which("caddy"), "run"], cwd=folder, env=environment, stderr=log)
    stack.enter_context(proxy)
    stack.callback(proxy.terminate)
    until(lambda: "certificate obtained" in (folder / "proxy.log").read_text())
    trusted = ssl.create_default_context(cafile=folder / "caddy/pki/authorities/local/root.crt")
    return stack.enter_context(
        httpx2.Client(base_url=f"https://localhost:{port}", verify=trusted, timeout=120, trust_env=False)
    )


@pytest.fixture(scope="module")
def container():
    """The image, built and serving on loopback, with an administrator's client."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))  # Another user must reach it.
        image, port = Image(Path(folder)), free_port()
        image.root.chmod(0o755)
        image.build()
        image.environment |= {"SAYSO_HOST": "127.0.0.1", "SAYSO_PORT": str(port), "SAYSO_FAR": "0.02"}
        entry = image.settings["ENTRYPOINT"]
        headers = {"Authorization": f"Bearer {image.run([*entry, 'keys', 'create', 'admin', '--scope', 'admin'])}"}
        process = stack.enter_context(image.start([*entry, *image.settings["CMD"]]))
        stack.callback(process.terminate)
        api = httpx2.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False)
        stack.enter_context(api)
        until(lambda: answers(api), 120)
        yield image, process, api


def test_the_image_logs_in_as_no_root_and_keeps_its_data_on_volumes(container):
    image, _, api = container
    assert image.run(["id", "-u"]) != "0"
    image.run(image.settings["HEALTHCHECK"])
    for page in ("/", "/console", "/static/voice.js", "/swagger/swagger-ui-bundle.js", "/openapi.json"):
        api.get(page).raise_for_status()
    api.post("/v1/profiles", json={"name": "alice", "phrase": DEMO_PHRASE, "consent": {"text": "Yes"}})
    for number in (1, 2, 3):
        api.post("/v1/profiles/alice/takes", content=(DEMO / f"enrol-{number}.opus").read_bytes()).raise_for_status()
    login = api.post("/v1/profiles/alice/verify", content=(DEMO / "same-voice.opus").read_bytes())
    assert login.json()["decision"] == "accept"

    facts = "import onnxruntime, psycopg, sayso.verifier as v; print(onnxruntime.__version__, v.pulled_path())"
    runtime, pulled = image.run(["python3", "-c", facts]).split()
    assert f'"onnxruntime=={runtime}"' in (ROOT / "pyproject.toml").read_text("utf-8")
    store, keys = Path(image.environment["SAYSO_STORE"]), Path(image.environment["SAYSO_KEY_FILE"])
    assert store.exists() and keys.exists()
    assert all(map(Path.is_relative_to, (store, keys, Path(pulled)), image.settings["VOLUME"]))


@pytest.mark.skipif(not shutil.which("caddy"), reason="caddy is not on PATH")
def test_the_proxy_gives_tls_keeps_names_encoded_and_logs_none(container, tmp_path):
    _, process, direct = container
    with ExitStack() as stack:
        api = start_proxy(stack, tmp_path, direct.base_url.port)
        api.headers = direct.headers
        api.post("/v1/profiles", json={"name": "bob/smith", "consent": {"text": "Yes"}})
        assert api.get("/v1/profiles/bob%2Fsmith").json()["name"] == "bob/smith"
        process.terminate()
        assert process.wait(60) == 0
        assert api.get("/v1/profiles/bob%2Fsmith").status_code == 502
    assert "smith" not in (tmp_path / "proxy.log").read_text()


@pytest.mark.skipif(not shutil.which("caddy"), reason="caddy is not on PATH")
def test_the_proxy_gives_up_an_idle_connection_before_the_service_does():
    command = [shutil.which("caddy"), "adapt", "--config", ROOT / "deploy/caddy/Caddyfile"]
    adapted = subprocess.run(command, env={"SAYSO_DOMAIN": "localhost"}, capture_output=True, text=True, check=True)
    (nanoseconds,) = re.findall(r'"keep_alive":\{"idle_timeout":(\d+)', adapted.stdout)
    assert 0 < int(nanoseconds) / 1e9 < KEEP_ALIVE_SECONDS - 1


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not on PATH")
def test_compose_reads_its_file_and_needs_a_password():
    def config(**variables):
        command = [shutil.which("docker-compose"), "-f", ROOT / "deploy/compose.yaml", "--env-file", os.devnull]
        return subprocess.run([*command, "config", "--format", "json"], env=variables, capture_output=True, text=True)

    assert "POSTGRES_PASSWORD" in config(SAYSO_DOMAIN="voice.example.com").stderr
    services = json.loads(config(SAYSO_DOMAIN="voice.example.com", POSTGRES_PASSWORD="p@ss/word").stdout)["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]
    for service in services.values():
        recipe = (Path(service["build"]["context"]) / "Dockerfile").read_text() if "build" in service else ""
        assert service.get("user") == "postgres" or re.search(r"^USER 1000\d", recipe, re.MULTILINE)
    mounted = {volume["target"] for volume in services["sayso"]["volumes"]}
    assert mounted == {"/var/lib/sayso/keys", "/var/lib/sayso/models"}
