"""Copy a git repository's whole history without what its ledger has redacted.

    python scrub_history.py LEDGER NEW.git SECRET_FILE

It needs git and evidence-ledger, and only reads the repository that LEDGER lies in. In the new, bare repository, no
commit has a file with the bytes of a redacted object, or the body of a redacted event. Headers and checkpoints stay as
they were, so the ledger's signatures hold. Commits get new ids, and lose their own signatures.

Every file that stays is then searched for the text in SECRET_FILE, as `evidence redact --containing` searches. It
exits 1 and names those that still hold it.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from blake3 import blake3

from collectors.privacy.packed import look_in
from collectors.privacy.secret import Secret
from evidence_ledger import Ledger, LedgerError


def without_bodies(data, events):
    lines = data.split(b"\n")
    for number, line in enumerate(lines):
        header = line.partition(b"\t")[0]
        if hashlib.sha256(b"\0" + header).hexdigest() in events:
            lines[number] = header
    return b"\n".join(lines)


def scrubbed(exported, objects, events):
    """The stream of `git fast-export`, in which each file's content comes before the commits that name it by a mark."""
    dropped, is_file = set(), False
    for line in exported:
        command, _, rest = line.partition(b" ")
        if command == b"mark":
            mark = rest.strip()
        if command == b"data":
            data = exported.read(int(rest))
            if is_file and data and blake3(data).hexdigest() in objects:
                dropped.add(mark)
                data = b""
            elif is_file and data.startswith(b'{"body":"'):
                data = without_bodies(data, events)
            is_file = False
            yield b"data %d\n%s" % (len(data), data)
        elif command == b"M" and rest.split(b" ", 2)[1] in dropped:
            yield b"D " + rest.split(b" ", 2)[2]
        else:
            is_file = is_file or line == b"blob\n"
            yield line


def git(place, *words):
    return subprocess.check_output(["git", "-C", place, *words])


def own_copies(ledger, objects):
    """The committed files that would go from the latest commit too, such as a plan with the secret in a comment."""
    top = Path(os.fsdecode(git(ledger, "rev-parse", "--show-toplevel").rstrip(b"\n")))
    paths = (top / os.fsdecode(name) for name in git(top, "ls-files", "-z").split(b"\0")[:-1])
    return [str(path) for path in paths if path.is_file() and blake3(path.read_bytes()).hexdigest() in objects]


def still_holding(target, secret):
    """The names under which files hold it or cannot be searched, and the ids of such commits."""
    names = dict(line.partition(b" ")[::2] for line in git(target, "rev-list", "--objects", "--all").splitlines())
    batch = ["git", "-C", target, "cat-file", "--batch-all-objects", "--batch"]
    with subprocess.Popen(batch, stdout=subprocess.PIPE) as objects, tempfile.TemporaryDirectory() as scratch:
        for line in objects.stdout:
            name, kind, size = line.split()
            data = objects.stdout.read(int(size) + 1)[:-1]
            if name in names:
                Path(scratch, "content").write_bytes(data)
                seen = look_in(Path(scratch, "content"), secret)
                if seen.holds or seen.doubt:
                    place = names[name] if names[name] and not secret.is_in([names[name]]) else b"%s %s" % (kind, name)
                    yield f"{os.fsdecode(place)}: {seen.doubt or 'it holds the text'}"


def main(ledger, target, secret_file):
    with Path(secret_file).open("rb") as stream:
        secret = Secret.read(stream)
    tombstones = [event.body for event in Ledger(ledger).events("bytes.redacted")]
    objects = {erased["blake3"] for body in tombstones for erased in body.get("erased", [])}
    events = {body["event"] for body in tombstones if "event" in body}
    if not tombstones:
        sys.exit(f"error: {ledger} has redacted nothing: run `evidence redact` first")
    if git(ledger, "status", "--porcelain", "."):
        sys.exit(f"error: commit {ledger} first, or the new history would lack its tombstones")
    if git(ledger, "rev-parse", "--is-shallow-repository") == b"true\n":
        sys.exit("error: this clone is shallow, so the new history would lack commits: run `git fetch --unshallow`")
    if copies := own_copies(ledger, objects):
        sys.exit(f"error: these have redacted bytes, and would be lost. Clean or remove them, and commit: {copies}")
    branch = git(ledger, "branch", "--show-current").decode().strip()
    if os.path.lexists(target):
        sys.exit(f"error: {target} exists: name a new folder")
    subprocess.run(["git", "init", "--quiet", "--bare", f"--initial-branch={branch or 'main'}", target], check=True)

    export = ["git", "-C", ledger, "fast-export", "--branches", "--tags", "--signed-tags=strip", "--reencode=no"]
    load = ["git", "-C", target, "fast-import", "--quiet", "--done"]
    with (
        subprocess.Popen([*export, "--use-done-feature"], stdout=subprocess.PIPE) as source,
        subprocess.Popen(load, stdin=subprocess.PIPE) as sink,
    ):
        sink.stdin.writelines(scrubbed(source.stdout, objects, events))
    if source.returncode or sink.returncode:
        sys.exit(f"error: git failed, so {target} is incomplete")
    print(f"{target} has every local branch and tag. Objects left out: {len(objects)}; bodies: {len(events)}")
    if left := sorted(set(still_holding(target, secret))):
        sys.exit("\n".join(["error: the new history is not clean yet:", *left]))
    print("No file or commit in it holds the text.")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except (LedgerError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
