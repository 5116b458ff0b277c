import os
import sys

import pytest

from collectors.imports.listing import list_folder
from ledger import limits
from ledger.errors import InputError


@pytest.fixture
def root(tmp_path):
    root = tmp_path.resolve() / "evidence"
    (root / "run" / "empty").mkdir(parents=True)
    for name in ("z.log", "run/a.json", ".hidden"):
        (root / name).write_text(name)
    return root


ORDINARY = [".hidden", "run/a.json", "z.log"]


def test_files_are_listed_in_order_by_relative_path(root):
    listing = list_folder(root)
    assert list(listing.files.items()) == [(name, root / name) for name in ORDINARY]
    assert listing.skipped == {}


def test_the_folder_may_be_relative_or_a_link(root, monkeypatch):
    monkeypatch.chdir(root.parent)
    (root.parent / "latest").symlink_to(root)
    assert list_folder(root.relative_to(root.parent).with_name("latest")) == list_folder(root)


def test_a_link_to_a_file_inside_gives_that_file(root):
    (root / "run" / "log").symlink_to("../z.log")
    assert list_folder(root).files["run/log"] == root / "z.log"


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        ("../evidence-other/private", "outside the folder"),
        ("../evidence-other", "outside the folder"),
        ("..", "outside the folder"),
        (".", "a link to a folder"),
        ("run", "a link to a folder"),
        ("link", "leads nowhere"),
        ("gone", "leads nowhere"),
    ],
)
def test_other_links_are_skipped_with_the_reason(root, target, reason):
    (root.parent / "evidence-other").mkdir()
    (root.parent / "evidence-other" / "private").write_text("not evidence")
    (root / "link").symlink_to(target)
    listing = list_folder(root)
    assert list(listing.files) == ORDINARY
    assert list(listing.skipped) == ["link"]
    assert reason in listing.skipped["link"]


def test_a_loop_of_links_does_not_hide_a_way_out(root):
    (root.parent / "private").write_text("not evidence")
    (root / "loop").symlink_to("loop")
    (root / "out").symlink_to("../private")
    (root / "link").symlink_to("loop/../out")
    assert list(list_folder(root).files) == ORDINARY


def test_gits_data_is_skipped_even_through_a_link(root):
    (root / "run" / ".git").mkdir()
    (root / "run" / ".git" / "config").write_text("[remote]")
    (root / "config").symlink_to("run/.git/config")
    listing = list_folder(root)
    assert list(listing.files) == ORDINARY
    assert listing.skipped == {"config": "git's own data", "run/.git": "git's own data"}


def test_a_pipe_is_skipped(root):
    os.mkfifo(root / "pipe")
    (root / "to-pipe").symlink_to("pipe")
    assert list_folder(root).skipped == {"pipe": "not a regular file", "to-pipe": "not a regular file"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_unicode_is_skipped_under_a_printable_one(root):
    (root / os.fsdecode(b"caf\xe9.log")).write_text("")
    listing = list_folder(root)
    assert list(listing.files) == ORDINARY
    assert listing.skipped == {"caf\\udce9.log": "its name is not valid Unicode"}


def test_a_subfolder_that_cannot_be_listed_is_skipped(root, monkeypatch):
    scandir = os.scandir

    def refuse_run(path):
        if path == root / "run":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse_run)
    assert list_folder(root).skipped == {"run": "cannot be listed: Permission denied"}


@pytest.mark.parametrize("name", ["absent", "z.log"])
def test_what_is_no_folder_is_refused(root, name):
    with pytest.raises(InputError, match=f"cannot list the folder .*{name}"):
        list_folder(root / name)


def test_the_limit_on_files(root, monkeypatch):
    monkeypatch.setattr(limits, "FOLDER_FILES", 3)
    assert list(list_folder(root).files) == ORDINARY
    (root / "fourth").touch()
    with pytest.raises(InputError, match="more than 3 files"):
        list_folder(root)
