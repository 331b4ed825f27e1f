"""The manual's guides run, step by step, and print what they say. Commands that cannot run here must at least parse."""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx2
import numpy as np
import pytest
import soundfile
import typer.main

from sayso.cli import app
from sayso.frontend.simulation import Variant
from sayso.recording import Recording
from tests import callers
from tests.samples import OTHER, RATE, SAME, TAKES, samples_of

ROOT = Path(__file__).parents[2]
FOUND = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")])
PAGES = {str(page.relative_to(ROOT)): page for page in FOUND}
NEEDS_MORE = {"pull", "--cluster"}  # A hub or a scheduler.
PHRASE, DOCUMENTED_ADDRESS = "up down left right", "127.0.0.1:8000"
# Eight colleagues, who are the demo's two voices at other speeds and pitches.
TEAM = [(OTHER, *each) for each in ((0.8, 0.8), (0.9, 1.3), (1.1, 0.7), (1.2, 1.1))]
TEAM += [(TAKES[0], *each) for each in ((0.8, 0.8), (0.85, 1.25), (1.15, 0.7), (1.2, 1.1))]


def titled_blocks(page):
    pattern = r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```'
    return re.findall(pattern, PAGES[page].read_text("utf-8"), re.MULTILINE | re.DOTALL)


def blocks(page):
    return [(language, block) for language, _, block in titled_blocks(page)]


def sayso_lines(block):
    """For each line that runs `sayso`: the variable that it exports, if any, and its arguments up to any pipe."""
    pattern = r"^(?:export (\w+)=\$\()?(?:\w+=\S+ )*(?:uv run )?sayso (.*?)\)?(?: [|<>&].*)?$"
    lines = re.findall(pattern, block.replace("\\\n", " "), re.MULTILINE)
    return [(variable, shlex.split(line, comments=True)) for variable, line in lines]


def commands(block):
    return [arguments for _, arguments in sayso_lines(block)]


@pytest.fixture
def desk(tmp_path, monkeypatch, few_sessions):
    """A folder with the files that the examples name, and an empty store."""
    monkeypatch.chdir(tmp_path)
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    rows = ["path,speaker,session,text"]
    for number, (path, speed, pitch) in enumerate(TEAM):
        colleague = Recording.of(path).simulated(Variant(speed, pitch)).audio(RATE).samples
        soundfile.write(f"{number}-0.wav", colleague / 2, RATE)
        rows.append(f"{number}-0.wav,person{number},0,{PHRASE}")
    Path("dev.csv").write_text("\n".join(rows))
    for name, path in zip(["a1", "a2", "a3", "call", "other"], [*TAKES, SAME, OTHER], strict=True):
        soundfile.write(f"{name}.wav", samples_of(path), RATE)
    Path("enrol.csv").write_text("model,path,text\n" + "".join(f"alice,a{n}.wav,{PHRASE}\n" for n in (1, 2, 3)))
    Path("trials.csv").write_text("model,path,label\nalice,call.wav,target\nalice,other.wav,nontarget\n")
    Path("scores.csv").write_text("score,label\n4,target\n-3,nontarget\n")


class Reader(ExitStack):
    """Someone who follows guides in the current folder. The service gets a free port in place of the documented one."""

    def __init__(self, command, capsys, monkeypatch):
        super().__init__()
        self.command, self.capsys, self.monkeypatch = command, capsys, monkeypatch
        self.address, self.names = None, {}
        monkeypatch.setenv("no_proxy", "*")

    def follow(self, *pages):
        """Save each block that has a title, run the others, and check every comment that begins `# Prints:`."""
        for language, title, block in (each for page in pages for each in titled_blocks(page)):
            if title:
                Path(title).write_text(block)
            elif language in ("python", "sh"):
                printed = self.python(block) if language == "python" else self.shell(block)
                for promised in re.findall(r"# Prints: (.*)", block):
                    assert re.search(rf"(^|[{{,] ?){re.escape(promised)}", printed, re.MULTILINE), (block, printed)

    def python(self, block):
        exec(self.addressed(block), self.names)
        if re.search(r"^ *result = ", block, re.MULTILINE):
            assert self.names["result"].decision == "accept", block
        return self.capsys.readouterr().out

    def shell(self, block):
        printed = "".join(self.sayso(*line) for line in sayso_lines(block))
        return printed + self.curl(block) if "curl " in block else printed

    def sayso(self, variable, arguments):
        if arguments[0] == "serve":
            self.serve(arguments)
        if arguments[0] == "serve" or NEEDS_MORE & set(arguments):
            return ""
        done = self.command(*arguments)
        assert done.returncode == 0, (arguments, done.stdout, done.stderr)
        if variable:
            self.monkeypatch.setenv(variable, done.stdout.strip())
        if arguments[:2] == ["collections", "link"]:
            self.contribute(done.stdout)
        return done.stdout

    def serve(self, arguments):
        line = [sys.executable, "-m", "sayso", *arguments, "--host", "127.0.0.1", "--port", "0"]
        process = self.enter_context(subprocess.Popen(line, stdout=subprocess.PIPE, text=True))
        self.callback(process.terminate)
        self.address = next(said for said in process.stdout if said.startswith("Serving on")).split("//")[-1].strip()

    def addressed(self, block):
        """Point a block at the service that this test started. It may name no other address."""
        named = set(re.findall(r"\w://([^/\s\"]+)", block))
        assert named <= ({DOCUMENTED_ADDRESS} if self.address else set())
        return block.replace(DOCUMENTED_ADDRESS, self.address or "")

    def contribute(self, link):
        """Colleagues follow the link, as its page would have them do."""
        with httpx2.Client(base_url=f"http://{self.address}/v1/session", trust_env=False, timeout=120) as client:
            for take in sorted(Path().glob("?-?.wav")):
                invitation = {"Authorization": f"Bearer {link.split('#')[1].strip()}"}
                speaker = {"name": take.name[0], "agreed": True}
                joined = client.post("/speakers", json=speaker, headers=invitation).raise_for_status()
                session = {"Authorization": f"Bearer {joined.json()['secret']}"}
                client.post("/takes", content=take.read_bytes(), headers=session).raise_for_status()

    def curl(self, block):
        if not shutil.which("curl"):
            pytest.skip("curl is not on PATH")
        strict = 'curl() { command curl --silent --fail-with-body "$@"; echo; }\n'
        script = strict + re.sub(r"^export .*", "", self.addressed(block), flags=re.MULTILINE)
        done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
        return done.stdout


@pytest.fixture
def reader(desk, command, capsys, monkeypatch):
    with Reader(command, capsys, monkeypatch) as one:
        yield one


@pytest.mark.parametrize("page", ["README.md", "docs/commands.md", "docs/library.md", "docs/evaluation.md"])
def test_the_examples_run(page, reader):
    reader.follow(page)


def test_clones_are_scored_and_reported_by_attack(reader):
    Path("clones").mkdir()
    shutil.copy("call.wav", "clones/alice-1.wav")
    reader.follow("docs/clones.md")
    assert "tool A" in Path("report.html").read_text("utf-8")


def test_from_first_steps_to_a_login_over_http(reader):
    reader.follow("docs/tutorial.md", "docs/web-login.md")
    (block,) = (block for _, block in blocks("docs/web-login.md") if "curl " in block)
    assert '"decision":"reject"' in reader.curl(block.replace("bob", "rob").replace("call.wav", "other.wav"))


def test_from_colleagues_to_a_trained_model(reader, monkeypatch):
    monkeypatch.setenv("SAYSO_FAR", "0.05")  # A model trained on so small a team needs a looser rate.
    reader.follow("docs/training.md")


def record(path, *channels):
    Path(path).parent.mkdir(exist_ok=True)
    shortest = min(map(len, channels))
    soundfile.write(path, np.column_stack([each[:shortest] for each in channels]), callers.RATE)


def test_from_a_live_call_to_a_watchlist_and_the_audit_log(reader, talk):
    for name, who, takes in [
        ("alice", "theo", range(18, 25)),
        ("later", "theo", [0, 1]),
        ("bob", "jackson", range(6)),
        ("fraud-call", "george", range(22, 25)),
        ("suspect", "george", [0, 1]),
    ]:
        record(f"{name}.wav", talk(who, takes))
    reader.follow("docs/calls.md", "docs/call-centre.md", "docs/audit.md")


def test_from_old_recordings_to_a_store_and_its_backup(reader, talk):
    record("agent-7.wav", talk("george", range(3)))
    record("calls/monday.wav", talk("george", range(3, 7)), talk("theo", range(4)))
    record("calls/friday.wav", talk("george", range(7, 11)), talk("theo", range(4, 8)))
    record("calls/tuesday.wav", np.append(talk("george", [11]), talk("jackson", range(2))))
    record("calls/sunday.wav", talk("lucas", [0]))
    record("calls/new.wav", talk("theo", [8, 9]))
    reader.follow("docs/moving-in.md", "docs/store.md")
    listed = reader.sayso(None, ["profiles", "list"])
    assert re.search(r"^opted_out\b.*customer-3", listed, re.MULTILINE) and "customer-2" in listed


@pytest.mark.parametrize("page", PAGES)
def test_every_command_shown_parses_and_every_link_leads_somewhere(page):
    for arguments in (
        each for language, block in blocks(page) if language in ("text", "sh") for each in commands(block)
    ):
        found = typer.main.get_command(app)
        while hasattr(found, "commands"):
            found = found.commands[arguments.pop(0)]
        found.make_context(found.name, arguments)

    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text("utf-8")):
        linked = PAGES[page].parent / target if target else PAGES[page]
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_reference_names_every_command():
    text = PAGES["docs/commands.md"].read_text("utf-8")
    assert [name for name in typer.main.get_command(app).commands if f"`{name}`" not in text] == []


def test_the_index_leads_to_every_page():
    linked = {f"docs/{name}" for name in re.findall(r"\]\(([\w-]+\.md)", PAGES["docs/README.md"].read_text("utf-8"))}
    assert linked == {page for page in PAGES if page.startswith("docs/")} - {"docs/README.md"}


def test_every_page_that_the_code_names_exists():
    files = [each for top in ("src", "examples", "benchmarks", "scripts") for each in (ROOT / top).rglob("*.py")]
    assert {name for each in files for name in re.findall(r"docs/[\w-]+\.md", each.read_text("utf-8"))} <= set(PAGES)
