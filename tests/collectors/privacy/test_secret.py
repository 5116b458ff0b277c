import base64
import bz2
import csv
import gzip
import html
import io
import json
import lzma
import shlex
import tarfile
import unicodedata
import zipfile
from urllib.parse import quote, quote_plus

import pytest
from xopen import xopen

from collectors.privacy import spellings
from collectors.privacy.packed import look_in
from collectors.privacy.secret import MOST_BYTES, Secret
from ledger import limits
from ledger.errors import InputError

TEXT = 'p\\a$s "w/ö+r\'d" <&> 😀-7731'
SECRET = Secret([TEXT])


def in_csv(text):
    csv.writer(row := io.StringIO()).writerow([text, 1])
    return row.getvalue()


SPELLINGS = {
    "plain": str,
    "JSON": json.dumps,
    "JSON in UTF-8": lambda text: json.dumps(text, ensure_ascii=False),
    "JSON within JSON within JSON": lambda text: json.dumps(json.dumps(json.dumps(text))),
    "PHP's JSON": lambda text: json.dumps(text).replace("/", "\\/"),
    "Go's JSON": lambda text: json.dumps(text).replace("<", "\\u003C").replace("&", "\\u0026"),
    "repr": repr,
    "ascii": ascii,
    "repr of bytes": lambda text: repr(text.encode()),
    "URL": quote,
    "form": quote_plus,
    "URL within a URL": lambda text: quote(quote(text, safe="")),
    "HTML": html.escape,
    "CSV": in_csv,
    "shell": shlex.quote,
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "coloured": lambda text: f"{text[:3]}\x1b[0m\x1b[1;36m{text[3:]}",
    "coloured, in JSON": lambda text: json.dumps(f"{text[:3]}\x1b[0m{text[3:]}"),
    "wrapped": lambda text: f"{text[:9]}\r\n    {text[9:]}",
    **{
        f"base64 after {n}": lambda text, n=n: base64.b64encode(f"{'u' * n}{text}!".encode()).decode() for n in range(3)
    },
    "base64 for URLs": lambda text: base64.urlsafe_b64encode(text.encode()).decode(),
    "base64 in lines": lambda text: base64.encodebytes(f"{'u' * 50}{text}".encode()).decode(),
}


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("spelled", SPELLINGS.values(), ids=SPELLINGS)
def test_it_is_found_and_masked_however_it_is_spelled(spelled, codec):
    data, lines = f"first\nbefore {spelled(TEXT)} after\n".encode(codec), []
    masked = b"".join(SECRET.masked(io.BytesIO(data), lines))
    assert (SECRET.is_in([data]), SECRET.is_in([masked]), lines) == (True, False, [2])
    before, _, after = masked.decode(codec).partition("[masked]")
    assert (before[:13], after[-7:]) == ("first\nbefore ", " after\n")
    assert not SECRET.is_in([spelled(TEXT.replace("77", "78")).encode(codec)])


def test_it_is_found_in_the_encoding_of_old_windows_programs():
    assert Secret(["Kennwort-für-€"]).is_in(["Kennwort-für-€".encode("cp1252")])


def test_it_is_found_once_wherever_the_blocks_are_parted():
    secret, text = Secret(["12345678"]), b"1234\x1b[0m5678"
    edge = 3 * 8 * spellings.WIDEST
    for start in (*range(edge - 14, edge + 2), *range(edge * 4 // 3 - 14, edge * 4 // 3 + 2)):
        data = b"." * start + text + b"." * 50_000
        blocks = (data[at : at + 4096] for at in range(0, len(data), 4096))
        assert [each[:2] for each in secret.matches(blocks)] == [(start, start + len(text))]


def test_no_spelling_is_wider_than_what_is_kept_between_blocks():
    colour, character = "\\" * 8 + "u001b[" + "1" * 24 + "m", "\\" * 8 + "u0061"
    wrap = "\\" * 8 + r"r\n" + " " * 40
    for gap in (colour, wrap):
        widest = (gap * 3).join([character] * 8).encode("utf-16-le")
        assert Secret(["a" * 8]).is_in([widest])
        assert len(widest) <= 8 * spellings.WIDEST


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["", "\n", "\r\n", " \n\n"])
def test_a_file_as_users_save_it_means_the_same_text(codec, end):
    secret = Secret.read(io.BytesIO(f"hunter2-é{end}".encode(codec)))
    assert (secret.masked_in("(hunter2-é)\r\n"), list(secret.remarks)) == ("([masked])\r\n", [])


def test_each_line_is_sought_on_its_own_except_a_keys_armour():
    secret = Secret.read(io.BytesIO(b"-----BEGIN PRIVATE KEY-----\r\nfirst-line\r\nsecond-line\r\n"))
    assert secret.masked_in("-----BEGIN PRIVATE KEY----- second-line") == "-----BEGIN PRIVATE KEY----- [masked]"
    assert list(secret.remarks) == ["the text has 2 lines, and each is sought on its own"]


@pytest.mark.parametrize("text", [b"TOKEN=hunter2-x", b"export A=hunter2-x", b'"hunter2-x"'])
def test_a_value_with_its_name_or_quotes_is_remarked_on(text):
    assert "give the value alone" in next(Secret.read(io.BytesIO(text)).remarks)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n", "is empty"),
        (b"hunter2\n", "under 8 characters"),
        (b"hunter2-long\nhunter2\n", "line 2 has under 8"),
        (b"hunter2-\xe9", "save it as UTF-8"),
        ("hunter2-x".encode("utf-16-le"), "save it as UTF-8"),
        (b"hunter2-" * MOST_BYTES, "longer than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_text_that_cannot_be_sought_is_refused_without_being_quoted(data, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        Secret.read(io.BytesIO(data))
    assert "hunter" not in str(refusal.value)


def zipped(data):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/", b"")
        archive.writestr("folder/other", b"nothing")
        archive.writestr("folder/member", data)
    return packed.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for content in (b"nothing", data):
            member = tarfile.TarInfo(str(len(content)))
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def in_zstd(data):
    with xopen(packed := io.BytesIO(), "wb", format="zst", threads=0) as stream:
        stream.write(data)
    return packed.getvalue()


PACKINGS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": in_zstd,
    "zip": zipped,
    "gz in tar.gz": lambda data: gzip.compress(tarred(gzip.compress(data))),
    "xz in zip in zip": lambda data: zipped(zipped(lzma.compress(data))),
    "zip in tar.zst": lambda data: in_zstd(tarred(zipped(data))),
}


def sighting(tmp_path, data):
    (tmp_path / "file").write_bytes(data)
    return look_in(tmp_path / "file", SECRET)


@pytest.mark.parametrize("packed", PACKINGS.values(), ids=PACKINGS)
def test_it_is_found_in_what_is_compressed_or_archived(tmp_path, packed):
    filler = "".join(f"line {number}\n" for number in range(300))
    assert sighting(tmp_path, packed(f"{filler}{json.dumps(TEXT)}".encode())) == (True, True, None)
    assert sighting(tmp_path, packed(filler.encode())) == (False, True, None)


def test_what_cannot_be_unpacked_is_not_taken_for_clean(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", 2 * limits.MIB)
    deep = b"text"
    for _ in range(5):
        deep = gzip.compress(deep)
    for data, why in {
        gzip.compress(bytes(range(256)) * 9)[:-20]: "cut off",
        zipped(b"text")[:-30]: "cut off",
        zipped(b"PAR1 and so on"): "Parquet",
        deep: "more than 4 times",
        gzip.compress(b"." * 3 * limits.MIB): "more than 2 MiB",
    }.items():
        assert why in sighting(tmp_path, data).doubt
