"""The manual's examples run, on small synthetic data. Commands that cannot run here must at least parse."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx2
import pytest
import soundfile
import typer.main

from sayso.cli import app
from sayso.frontend.simulation import Variant
from sayso.recording import Recording
from tests.samples import OTHER, RATE, SAME, TAKES, samples_of

ROOT = Path(__file__).parents[2]
PAGES = {str(page.relative_to(ROOT)): page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
RUN = ["README.md", *(f"docs/{name}.md" for name in ("tutorial", "commands", "library", "choosing"))]
NEEDS_MORE = {"--embedding", "--cluster", "--background", "pull", "reproduce"}  # A hub, a scheduler or a corpus.
PHRASE, DOCUMENTED_ADDRESS = "up down left right", "http://127.0.0.1:8000"
# Eight colleagues, who are the demo's two voices at other speeds and pitches.
TEAM = [(OTHER, *each) for each in ((0.8, 0.8), (0.9, 1.3), (1.1, 0.7), (1.2, 1.1))]
TEAM += [(TAKES[0], *each) for each in ((0.8, 0.8), (0.85, 1.25), (1.15, 0.7), (1.2, 1.1))]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text("utf-8"), re.MULTILINE | re.DOTALL)


def commands(block):
    """The arguments of each `sayso` line, up to any pipe or redirection."""
    lines = re.findall(r"^(?:uv run )?sayso (.*?)(?: [|<>&].*)?$", block.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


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


class Service(ExitStack):
    """`sayso serve` on a free port. Starting it again stops the one before."""

    address = key = None

    def start(self, arguments):
        self.close()
        line = [sys.executable, "-m", "sayso", *arguments, "--host", "127.0.0.1", "--port", "0"]
        environment = os.environ | {"SAYSO_FAR": "0.05"}  # A model trained on so small a team needs a looser rate.
        process = self.enter_context(subprocess.Popen(line, stdout=subprocess.PIPE, text=True, env=environment))
        self.callback(process.terminate)
        for said in process.stdout:
            self.key = Path(said.split()[-1]).read_text().strip() if "API key" in said else self.key
            if said.startswith("Serving on"):
                self.address = said.split()[-1]
                return
        pytest.fail("the service did not start")

    def contribute(self, link):
        """Colleagues follow the link, as its page would have them do."""
        with httpx2.Client(base_url=f"{self.address}/v1/session", trust_env=False, timeout=120) as client:
            for take in sorted(Path().glob("?-?.wav")):
                invitation = {"Authorization": f"Bearer {link.split('#')[1].strip()}"}
                speaker = {"name": take.name[0], "agreed": True}
                joined = client.post("/speakers", json=speaker, headers=invitation).raise_for_status()
                session = {"Authorization": f"Bearer {joined.json()['secret']}"}
                client.post("/takes", content=take.read_bytes(), headers=session).raise_for_status()

    def curl(self, block):
        """Run a block of curl calls against this service, and return the last answer."""
        assert self.address and set(re.findall(r"https?://[^/\s]+", block)) == {DOCUMENTED_ADDRESS}
        strict = "curl() { command curl --noproxy '*' --silent --fail-with-body \"$@\"; echo; }\n"
        script = strict + block.replace(DOCUMENTED_ADDRESS, self.address)
        done = subprocess.run(["bash", "-ec", script], env=os.environ | {"KEY": self.key}, capture_output=True)
        assert done.returncode == 0, done.stdout
        return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("page", RUN)
def test_the_examples_run(page, desk, command):
    """In every example, `call.wav` is the enrolled speaker saying the enrolled words, so it must be accepted."""
    names = {}
    with Service() as service:
        for language, block in blocks(page):
            if language == "python":
                exec(block, names)
                if re.search(r"^result = ", block, re.MULTILINE):
                    assert names["result"].decision == "accept", block
            elif "curl " in block:
                if not shutil.which("curl"):
                    pytest.skip("curl is not on PATH")
                assert service.curl(block)["decision"] == "accept"
                stranger = block.replace("bob", "rob").replace("call.wav", "other.wav")
                assert service.curl(stranger)["decision"] == "reject"
            for arguments in commands(block) if language in ("", "sh") else []:
                if arguments[0] == "serve":
                    service.start(arguments)
                elif not NEEDS_MORE & set(arguments):
                    done = command(*arguments)
                    assert done.returncode == 0, (arguments, done.stdout, done.stderr)
                    if arguments[:2] == ["collections", "link"]:
                        service.contribute(done.stdout)


@pytest.mark.parametrize("page", PAGES)
def test_every_command_shown_parses_and_every_link_leads_somewhere(page):
    for arguments in (each for language, block in blocks(page) if language in ("", "sh") for each in commands(block)):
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


def test_the_reference_names_every_command_and_the_options_of_those_it_describes():
    text = PAGES["docs/commands.md"].read_text("utf-8")
    for name, found in typer.main.get_command(app).commands.items():
        assert f"`{name}`" in text
        if re.search(rf"^## .*\b{name}\b", text, re.MULTILINE):
            options = [option for each in found.params for option in each.opts if option.startswith("--")]
            assert [option for option in options if option not in text] == []
