import hashlib
import io
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collectors.imports.checksums import audit
from collectors.imports.listing import list_folder
from ledger import limits
from ledger.errors import InputError
from tests.support.shared_data import SHARED, needs_shared

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def sha256(data):
    return hashlib.sha256(data).hexdigest()


DATA = b"one\ntwo\n"
DIGEST = sha256(DATA)
OTHER = sha256(b"other")


def audit_of(files):
    """Opening a path that is not among the files raises KeyError."""
    data = {path: content.encode() if isinstance(content, str) else content for path, content in files.items()}
    return audit(data, lambda path: io.BytesIO(data[path]))


def audit_folder(folder):
    files = list_folder(folder).files
    return audit(files, lambda path: files[path].open("rb"))


def test_each_state_with_its_claims_and_discrepancies():
    sums = "# written after the run\n\n" + "".join(f"{DIGEST}  {name}\n" for name in ("same", "dos", "edited", "gone"))
    files = {"SHA256SUMS": sums, "same": DATA, "dos": b"one\r\ntwo\r\n", "edited": b"one\n", "extra": DATA}
    result = audit_of(files)
    assert list(result.entries.items()) == [
        ("dos", "line_endings"),
        ("edited", "changed"),
        ("extra", "unlisted"),
        ("gone", "missing"),
        ("same", "holds"),
    ]
    lines = {"same": 3, "dos": 4, "edited": 5, "gone": 6}
    assert result.claims == {path: [("SHA256SUMS", line)] for path, line in lines.items()}
    assert result.discrepancies == [
        "edited has changed (listed in SHA256SUMS, line 5)",
        "gone is missing (listed in SHA256SUMS, line 6)",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "line",
    [
        f"{DIGEST}  run/a b.log",
        f"{DIGEST} *run/a b.log\r\n",
        f"{DIGEST} run/a b.log\n",
        f"{DIGEST}\trun/a b.log\n",
        f"  {DIGEST.upper()}    ./run//a b.log \n",
        f"{DIGEST} *.\\run\\a b.log\r\n",
        f"\\{DIGEST} *run\\\\a b.log\n",
        f"SHA256 (run/a b.log) = {DIGEST}\r\n",
        f"SHA2-256(./run/a b.log)= {DIGEST.upper()}\n",
    ],
)
def test_the_forms_of_a_line(line, encoding):
    result = audit_of({"SHA256SUMS": line.encode(encoding), "run/a b.log": DATA})
    assert (result.entries, result.discrepancies) == ({"run/a b.log": "holds"}, [])


@pytest.mark.skipif(not shutil.which("sha256sum"), reason="sha256sum is not installed")
@pytest.mark.parametrize("form", ["--text", "--binary", "--tag"])
def test_what_sha256sum_writes_is_judged_as_sha256sum_judges_it(tmp_path, form):
    names = ["plain", "two  spaces", " outer ", "*star", "back\\slash", "new\nline", "cr\rhere", "a) = b", "é", "#x"]
    for name in names:
        (tmp_path / name).write_bytes(name.encode())
    written = subprocess.run(["sha256sum", form, "--", *names], cwd=tmp_path, capture_output=True, check=True)
    (tmp_path / "SHA256SUMS").write_bytes(written.stdout)
    assert audit_folder(tmp_path).entries == dict.fromkeys(names, "holds")

    for name in names[::2]:
        (tmp_path / name).write_bytes(b"edited")
    checked = subprocess.run(["sha256sum", "--check", "SHA256SUMS"], cwd=tmp_path, capture_output=True, check=False)
    theirs = ["holds" if line.endswith(b": OK") else "changed" for line in checked.stdout.split(b"\n")[:-1]]
    result = audit_folder(tmp_path)
    assert result.entries == dict(zip(names, theirs, strict=True))
    assert len("\n".join(result.discrepancies).splitlines()) == len(names[::2])


@pytest.mark.parametrize(
    "name",
    [
        *("SHA256SUMS", "sha256sums.txt", "SHA256SUM", "sha256.txt", "all.SHA256", "a.sha256sum", "a.sha256.txt"),
        *("Checksums.TXT", "CHECKSUMS", "tool_1.2_checksums.txt", "sha256sums-before.txt", "SHA-256"),
    ],
)
def test_paths_are_relative_to_a_checksum_file_of_any_usual_name(name):
    result = audit_of({f"run/{name}": f"{DIGEST}  a\n{DIGEST}  ../b\n", "run/a": DATA, "a": DATA, "b": DATA})
    assert result.entries == {"a": "unlisted", "b": "holds", "run/a": "holds"}


@pytest.mark.parametrize("name", ["checksums.py", "checksums.json", "SHA256SUMS.sig", "MD5SUMS", "sha256/notes.txt"])
def test_other_files_are_not_read_as_checksums(name):
    result = audit_of({name: f"{DIGEST}  a\n"})
    assert (result.entries, result.discrepancies) == ({name: "unlisted"}, [])


@pytest.mark.parametrize("line", [DIGEST, f"{DIGEST.upper()} \r\n", f"{DIGEST}  -\n"])
def test_a_bare_digest_belongs_to_the_file_it_is_named_after(line):
    assert audit_of({"run/a.tar.gz.sha256": line, "run/a.tar.gz": DATA}).entries == {"run/a.tar.gz": "holds"}
    assert audit_of({"SHA256SUMS": line}).discrepancies == [
        "SHA256SUMS, line 1 is not a SHA-256 digest with a file name"
    ]


def test_an_accent_may_be_spelled_either_way():
    assert audit_of({"SHA256SUMS": f"{DIGEST}  cafe\u0301", "caf\xe9": DATA}).entries == {"caf\xe9": "holds"}


@pytest.mark.parametrize(
    ("listed", "path"),
    [("/data/a", "/data/a"), ("../../a", "../a"), ("..\\..\\a", "../a"), ("C:\\data\\a", "C:/data/a")],
)
def test_a_path_outside_the_folder_is_missing_and_never_opened(listed, path):
    result = audit_of({"run/SHA256SUMS": f"{DIGEST}  {listed}\n", "a": DATA})
    assert result.entries == {path: "missing", "a": "unlisted"}
    assert result.discrepancies == [
        f"{path} lies outside the folder and was not opened (listed in run/SHA256SUMS, line 1)"
    ]


@pytest.mark.parametrize(
    ("second", "state"), [(DIGEST, "holds"), (sha256(b"one\r\ntwo\r\n"), "line_endings"), (OTHER, "changed")]
)
def test_claims_that_disagree_give_the_worse_state(second, state):
    for one, two in ((DIGEST, second), (second, DIGEST)):
        result = audit_of({"SHA256SUMS": f"{one}  a\n", "a.sha256": two, "a": DATA})
        assert result.entries == {"a": state}
        assert result.claims == {"a": [("SHA256SUMS", 1), ("a.sha256", 1)]}


def test_a_checksum_file_is_an_entry_only_where_another_lists_it():
    inner = f"{DIGEST}  a\n{sha256(b'')}  SHA256SUMS\n"
    result = audit_of(
        {"checksums.txt": f"{sha256(inner.encode())}  run/SHA256SUMS", "run/SHA256SUMS": inner, "run/a": DATA}
    )
    assert (result.entries, result.discrepancies) == ({"run/SHA256SUMS": "holds", "run/a": "holds"}, [])


def test_a_line_end_may_straddle_two_blocks():
    unix = b"." * (limits.MIB - 1) + b"\nlast\r"
    files = {"a.sha256": sha256(unix), "a": unix.replace(b"\n", b"\r\n")}
    assert audit_of(files).entries == {"a": "line_endings"}


@pytest.mark.parametrize("data", [b"one\ntwo", b"one\rtwo\r", b"one\ntwo\n\r"])
def test_other_edits_at_line_ends_are_changes(data):
    assert audit_of({"a.sha256": DIGEST, "a": data}).entries == {"a": "changed"}


@pytest.mark.parametrize(
    "line", [f"{DIGEST[:32]}  a", f"{DIGEST * 2}  a", f"{DIGEST[:-1]}g  a", f"BLAKE2s (a) = {DIGEST}"]
)
def test_an_unreadable_line_is_reported_and_the_rest_is_used(line):
    result = audit_of({"checksums.txt": f"{line}\n{DIGEST}  b\n", "a": DATA, "b": DATA})
    assert result.entries == {"a": "unlisted", "b": "holds"}
    assert result.discrepancies == ["checksums.txt, line 1 is not a SHA-256 digest with a file name"]


def test_many_unreadable_lines_are_counted():
    discrepancies = audit_of({"SHA256SUMS": "prose\n" * 1020}).discrepancies
    assert discrepancies[20:] == ["SHA256SUMS has 1,000 more lines that cannot be read"]


def test_input_past_a_limit_is_refused(monkeypatch):
    with pytest.raises(InputError, match="cannot read SHA256SUMS: line 1 is longer"):
        audit_of({"SHA256SUMS": "." * (limits.LINE_CHARACTERS + 1)})
    monkeypatch.setattr(limits, "CHECKSUM_LINES", 2)
    with pytest.raises(InputError, match="limit of 2 digests"):
        audit_of({"SHA256SUMS": f"{DIGEST}  a\n" * 3})


def test_a_file_that_cannot_be_opened_is_named(tmp_path):
    with pytest.raises(InputError, match="cannot read SHA256SUMS: No such file"):
        audit(["SHA256SUMS"], lambda path: (tmp_path / path).open("rb"))


@needs_shared
def test_an_intact_public_folder():
    result = audit_folder(SHARED / "data/folders/intact")
    assert (list(result.entries.values()), result.discrepancies) == (["holds"] * 4, [])


@needs_shared
def test_a_public_folder_with_one_changed_file():
    result = audit_folder(SHARED / "data/folders/one-file-changed")
    assert sorted(result.entries.values()) == ["changed", "holds", "holds", "holds"]
    assert result.discrepancies == ["harness-sync-dryrun.json has changed (listed in SHA256SUMS, line 2)"]


PIECES = [
    DIGEST,
    f"\n{DIGEST}  ",
    f"\n\\{OTHER} *",
    "SHA256 (",
    ") = ",
    "a",
    "run",
    "..",
    ".",
    "/",
    "\\",
    "C:",
    " ",
    "\r",
    "\0",
]
contents = st.lists(st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=3), max_size=16).map(b"".join)


@seeded
@given(st.dictionaries(st.sampled_from(["SHA256SUMS", "run/checksums.txt", "a.sha256", "a", "run/a"]), contents))
def test_any_bytes_give_a_consistent_audit(files):
    result = audit_of(files)
    assert result == audit_of(dict(reversed(files.items())))
    assert all(len(line.splitlines()) == 1 for line in result.discrepancies)
    assert len(result.discrepancies) >= sum(state in ("changed", "missing") for state in result.entries.values())
    for path, state in result.entries.items():
        assert (state == "missing") == (path not in files)
        assert (state == "unlisted") == (path not in result.claims)
