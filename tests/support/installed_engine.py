"""The stand-in server as an installed package `vllm`, with a console script and metadata that can be upgraded."""

import sys

from tests.support.live import SERVER


def install(folder, version):
    """Into `site`, which must be on the PYTHONPATH, and `bin`. Importing it leaves the file `imported`."""
    files = {
        "site/vllm/__init__.py": f"open({str(folder / 'imported')!r}, 'w').close()",
        "site/vllm-0.dist-info/METADATA": f"Name: vllm\nVersion: {version}\n",
        "bin/vllm": f"#!{sys.executable}\nimport runpy, vllm\nrunpy.run_path({SERVER[1]!r}, run_name='__main__')",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "bin/vllm").chmod(0o755)
