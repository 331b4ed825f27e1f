import csv
import unicodedata

import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sayso.audio import Clip, load
from sayso.errors import AudioError, ListError
from sayso.lists import NAMES_ONLY, Take, Utterance, cells, lines, read_development, read_enrolment
from sayso.runtime.recordings import content_of
from tests.audio.sounds import saved, talker

CLEAN = "path,speaker,text,gender,channel,start,end\na.wav,007,up down,f,1,0.5,2.25\ncalls/Zoë 李.wav,7,,m,2,,\n"
HEADER, BODY = CLEAN.split("\n", 1)
RESPELLED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("0.5", "0,5").replace("2.25", "2,250"),
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"').replace("2.25", '"2,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "no last newline": CLEAN.rstrip(),
    "header case and spaces": " Path , SPEAKER,Text ,Gender,Channel,Start (s),END\n" + BODY,
    "header synonyms": "File Name,Speaker ID,Phrase,Sex,Side,start_time,end_time\n" + BODY,
    "empty rows": "\n\n" + CLEAN.replace("\n", "\n,,,,,,\n \n\n"),
    "title": "Speaker and path list\nSpeaker,Path\n,,\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# path, speaker\n" + CLEAN + "# done\n",
    "two lists joined": CLEAN.replace("2.25\n", f"2.25\n\ufeff{HEADER}\n"),
    "padding": CLEAN.replace(",", "\xa0, "),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "trailing cells left off": CLEAN.replace("2,,\n", "2\n"),
    "row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "windows paths": CLEAN.replace("calls/", ".\\calls\\"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "text kept by a formula": CLEAN.replace("007", '="007"'),
    "words for values": CLEAN.replace("f,1", "Female,A").replace("m,2", "M,right"),
    "no-break spaces": CLEAN.replace("up down", "up\xa0down"),
    "full-width digits": CLEAN.replace("0.5", "０．５"),
    "clock times": CLEAN.replace("0.5,2.25", "0:00.5,00:00:02.25"),
}


@pytest.mark.parametrize("spelling", RESPELLED)
def test_every_spelling_gives_the_same_recordings(spelling, lay, tmp_path):
    assert read_development(lay(RESPELLED[spelling])) == [
        Utterance(Clip(tmp_path / "a.wav", 0.5, 2.25, 1), "007", text="up down", gender="f"),
        Utterance(Clip(tmp_path / "calls/Zoë 李.wav", channel=2), "7", gender="m"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("path,speaker\n\n", "no rows"),
        ("path,name\na.wav,Anna\n", "no column for speaker: its columns are 'path', 'name'"),
        ("a.wav,Anna,monday\n", "needs a header"),
        ("a.wav b.wav\n", "needs a header"),
        ("who,what\nAnna,a.wav\nBo,b.wav\n", "needs a header"),
        ("path,speaker,Speaker\na.wav,x,y\n", "two columns for speaker"),
        ("path,speaker\na.wav,x\n\nb.wav,\n", "row 4: the speaker is empty"),
        ("path,speaker\n,x\n", "row 2: the path is empty"),
        ("path,speaker,start\na.wav,x,1,5\n", "row 2: it has 4 cells for 3 columns"),
        ('path,speaker\na.wav,"x\nb.wav,y\n', "row 2: a quotation mark"),
        ("path,speaker,start\na.wav,x,soon\n", "row 2: the start 'soon' is not a number"),
        ("path,speaker,start,end\na.wav,x,2,1\n", "row 2: expected 0 <= start < end"),
        ("path,speaker,start (ms)\na.wav,x,2\n", "must be in seconds"),
        ('path,speaker,end\na.wav,x,"1,250"\n', "row 2: the end '1,250' is ambiguous"),
        ("path;speaker;end\na.wav;x;1.250\nb.wav;x;2,5\n", "row 2: the end '1.250' is ambiguous"),
        ("path,speaker,channel\na.wav,x,0\n", "counted from 1"),
        ("path,speaker\na.wav,Zoë\n".encode("cp1252"), "line 2 is not text in UTF-8: save it as CSV UTF-8"),
        (b"PK\3\4\0\0", "not a text file"),
    ],
)
def test_a_bad_list_names_its_file_and_cause(content, message, lay):
    with pytest.raises(ListError, match=f"list.csv.*{message}"):
        read_development(lay(content))


def test_all_missing_files_are_reported_at_once(lay):
    rows = "".join(f"lost{n % 70}.wav,x\n" for n in range(100))
    with pytest.raises(ListError, match="70 files are missing") as caught:
        read_development(lay("path,speaker\na.wav,x\n" + rows))
    assert all(f"'lost{n}.wav' (row {n + 3})" in str(caught.value) for n in range(70))


def test_enrolment_groups_takes_by_model(lay, tmp_path):
    path = lay("model,speaker,path,text\n007,x,a.wav,up\n7,x,b.wav,\n007,x,calls/c.wav,down\n")
    assert read_enrolment(path) == {
        "007": [Take(Clip(tmp_path / "a.wav"), "up"), Take(Clip(tmp_path / "calls/c.wav"), "down")],
        "7": [Take(Clip(tmp_path / "b.wav"))],
    }


@pytest.mark.parametrize(
    "content", ["007 a.wav\n7\tb.wav\n", "a.wav,007\r\nb.wav,7", "sep=;\nOur team;\n# 2\n007;a.wav\n\n7;b.wav\n"]
)
def test_speakers_and_paths_need_no_header(content, lay, tmp_path):
    expected = [Utterance(Clip(tmp_path / "a.wav"), "007"), Utterance(Clip(tmp_path / "b.wav"), "7")]
    assert read_development(lay(content)) == expected
    assert list(read_enrolment(lay(content))) == ["007", "7"]


def test_a_workbook_reads_as_its_first_sheet_with_the_columns(lay, tmp_path):
    def workbook(last):
        with xlsxwriter.Workbook(path := tmp_path / "list.xlsx") as book:
            book.add_worksheet()
            book.add_worksheet().write("A1", "Notes on each speaker")
            sheet = book.add_worksheet()
            sheet.write_row("B2", ["Recordings"])
            sheet.write_row("B4", HEADER.split(","))
            sheet.write_row("B5", ["a.wav", "007", "up down", "f", 1, 0.5])
            sheet.write("H5", 2.25 / 86400, book.add_format({"num_format": "mm:ss.00"}))
            sheet.write_row("B7", ["calls/Zoë 李.wav", 7, None, "m", last])
            book.add_worksheet().write_row("A1", ["path", "speaker"])
        return path

    assert read_development(workbook(2)) == read_development(lay(CLEAN))
    with pytest.raises(ListError, match="row 7: the channel 'top'"):
        read_development(workbook("top"))
    with pytest.raises(ListError, match="workbook cannot be read"):
        read_development(lay(CLEAN, "list.xlsx"))


@pytest.mark.parametrize("size", range(70, 130, 7))
def test_a_list_reads_the_same_wherever_its_pieces_end(size, lay, monkeypatch):
    rows = ['a.wav,"x\r\n""y""",é', 'b.wav, "x,y",5" disk', "", "# 'a' or \"b", "a.wav,x,,,", "path,speaker,text"]
    path = lay("\r\n".join(["path,speaker,text", *rows * 9, "b.wav,last"]))
    monkeypatch.setattr(lines, "_PIECE", size)
    read = [(each.speaker, each.text) for each in read_development(path)]
    assert read == [('x\n"y"', "é"), ("x,y", '5" disk'), ("x", "")] * 9 + [("last", "")]


def test_names_alone_need_no_audio(lay):
    listed = read_development(lay("path,speaker,channel,start\nlost.wav,x,,\nlost.wav,x,2,1.5\n"), NAMES_ONLY)
    assert [each.clip for each in listed] == [Clip("lost.wav"), Clip("lost.wav#2@1.5-")]
    folder = data_directory(lay, **{"wav.scp": None})
    assert read_development(folder, NAMES_ONLY)[0] == Utterance(Clip("u1"), "007", "call1", "up down", gender="f")


def test_a_folder_of_speakers(lay, tmp_path):
    for name in ("007/1.WAV", "007/._1.WAV", "007/notes.txt", "李/monday/2.m4a", ".trash/3.wav", "README.md"):
        lay("", f"people/{name}")
    people = tmp_path / "people"
    (people / "007/again").symlink_to(people)
    assert read_development(people) == [
        Utterance(Clip(people / "007/1.WAV"), "007"),
        Utterance(Clip(people / "李/monday/2.m4a"), "李", "李/monday"),
    ]
    assert list(read_enrolment(people)) == ["007", "李"]
    with pytest.raises(ListError, match="belongs to no speaker"):
        read_development(people / "李/monday")


DATA = {
    "wav.scp": "call1 a.wav\ncall2\tcalls/Zoë 李.wav\n",
    "segments": "u1 call1 0.5 2\nu2 call1 2 -1\nu3 call2 0 1 1\n",
    "utt2spk": "u1 007\nu2 7\nu3 007\n",
    "text": "u1 up down\nu2\n",
    "spk2gender": "007 f\n7 m\n",
}


def data_directory(lay, **changes):
    files = {name: text for name, text in {**DATA, **changes}.items() if text is not None}
    return next(iter({lay(text, f"data/train/{name}").parent for name, text in files.items()}))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"utt2spk": None, "spk2utt": "007 u1 u3\n7 u2\n"},
        {name: "\ufeff" + text.replace("\n", " \r\n\r\n") for name, text in DATA.items()},
    ],
)
def test_a_kaldi_data_directory(changes, lay, tmp_path):
    folder = data_directory(lay, **changes)
    assert read_development(folder) == [
        Utterance(Clip(tmp_path / "a.wav", 0.5, 2), "007", "call1", "up down", gender="f"),
        Utterance(Clip(tmp_path / "a.wav", 2), "7", "call1", gender="m"),
        Utterance(Clip(tmp_path / "calls/Zoë 李.wav", 0, 1, 2), "007", "call2", gender="f"),
    ]
    assert {name: len(takes) for name, takes in read_enrolment(folder / "wav.scp").items()} == {"007": 2, "7": 1}


def test_wav_scp_may_point_into_an_archive(lay):
    first, second = saved(talker(0)), saved(talker(1))
    lay(b"a " + first + b"b " + second, "data/wav.ark")
    script = f"u1 data/wav.ark:2\nu2 data/wav.ark:{len(first) + 4}\nu3 data/wav.ark:3\n"
    clips = [each.clip for each in read_development(data_directory(lay, segments=None, **{"wav.scp": script}))]
    assert [load(clip, 16000).samples.tolist() for clip in clips[:2]] == [talker(0).tolist(), talker(1).tolist()]
    assert content_of(clips[1]) == content_of(Clip(lay(second, "second.wav"))) != content_of(clips[0])
    with pytest.raises(AudioError, match=r"wav\.ark:3: no WAV begins"):
        load(clips[2], 16000)


def test_a_command_in_wav_scp_is_never_run(lay, tmp_path):
    folder = data_directory(lay, **{"wav.scp": f"call1 a.wav\ncall2 touch {tmp_path}/ran |\n"})
    with pytest.raises(ListError, match=r"'call2' is a command, and Sayso never runs one\. Give the audio file's path"):
        read_development(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"wav.scp": "call1 x.wav\ncall2 y.wav\n"}, "2 files are missing .*'x.wav', 'y.wav'"),
        ({"utt2spk": "u1 007\n"}, "no speaker for 'u2', 'u3'"),
        ({"utt2spk": DATA["utt2spk"] + "u4 7\n"}, "no audio: 'u4'"),
        ({"utt2spk": DATA["utt2spk"] + "u1 7\n"}, "line 4: 'u1' is listed twice"),
        ({"utt2spk": None}, "utt2spk: no such file"),
        ({"segments": "u1 call9 0 1\n"}, "not in wav.scp"),
        ({"segments": "u1 call1 3 1\n"}, "a later end"),
    ],
)
def test_a_broken_data_directory(changes, message, lay):
    with pytest.raises(ListError, match=message):
        read_development(data_directory(lay, **changes))


NAMES = st.text("=+-@'\",;#\t\n 07aé李", min_size=1, max_size=6).filter(lambda text: text == text.strip())


@settings(derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck))
@given(st.lists(NAMES, min_size=1, max_size=4))
def test_escaped_names_stay_text_and_read_back(lay, tmp_path, names):
    rows = [f"calls/c.wav,{cells.escape(name)},{cells.escape(f'={name}')}\n" for name in names]
    (path := tmp_path / "out.csv").write_text("".join(["path,speaker,text\n", *rows]), "utf-8")
    assert read_development(path) == [
        Utterance(Clip(tmp_path / "calls/c.wav"), name, text=f"={name}") for name in names
    ]
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            assert all(cell[0] not in "=+-@" or cell[1:].isdigit() for cell in row.values())
