"""Copy a git repository's whole history without what its ledger has redacted.

    python scrub_history.py LEDGER NEW.git

It needs git and evidence-ledger, and only reads the repository that LEDGER lies in. In the new, bare repository, no
commit has a file with the bytes of a redacted object, or the body of a redacted event. Headers and checkpoints stay as
they were, so the ledger's signatures hold. Commits get new ids, and lose their own signatures.
"""

import hashlib
import os
import subprocess
import sys

from blake3 import blake3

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


def main(ledger, target):
    tombstones = [event.body for event in Ledger(ledger).events("bytes.redacted")]
    objects = {erased["blake3"] for body in tombstones for erased in body.get("erased", [])}
    events = {body["event"] for body in tombstones if "event" in body}
    if not tombstones:
        sys.exit(f"error: {ledger} has redacted nothing: run `evidence redact` first")
    if subprocess.check_output(["git", "-C", ledger, "status", "--porcelain", "."]):
        sys.exit(f"error: commit {ledger} first, or the new history would lack its tombstones")
    if subprocess.check_output(["git", "-C", ledger, "rev-parse", "--is-shallow-repository"]) == b"true\n":
        sys.exit("error: this clone is shallow, so the new history would lack commits: run `git fetch --unshallow`")
    branch = subprocess.check_output(["git", "-C", ledger, "branch", "--show-current"], text=True).strip()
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


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except (LedgerError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
