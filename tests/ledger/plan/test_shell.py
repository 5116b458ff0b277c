import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger.plan import shell


@pytest.mark.parametrize(
    ("script", "programs"),
    [
        ("a 1&b 2;c&&d||e|f|&g\nh", [["a", "1"], ["b", "2"], *([name] for name in "cdefgh")]),
        ("(a; b) & c", [["a"], ["b"], ["c"]]),
        ("a -x 2>&1 >log -y <in &>>all -z", [["a", "-x", "-y", "-z"]]),
        ("a > >(tee log) -x", [["a", "-x"]]),
        ("a $(b -x $(c); d) `e -y` ${F:-g h} -z", [["a", "$(b -x $(c); d)", "`e -y`", "${F:-g h}", "-z"]]),
        ("""a ';' "&" \\| '' "\\"\\n" """, [["a", ";", "&", "|", "", '"\\n']]),
        ("# it's b\na k#1 # c\nd \\\n  -x", [["a", "k#1"], ["d", "-x"]]),
        ("A=(-x 1) && b", [["A=(-x 1)"], ["b"]]),
        ("a it's; b", [["a", "it's"], ["b"]]),
    ],
)
def test_a_script_is_split_as_a_shell_splits_it(script, programs):
    assert list(shell.split(script)) == programs


@given(st.lists(st.lists(st.text(), min_size=1), min_size=1), st.sampled_from(["&", ";", "&&", "|", "\n"]))
def test_quoted_words_come_back_as_they_were(programs, operator):
    assert list(shell.split(operator.join(map(shlex.join, programs)))) == programs


@pytest.mark.parametrize(
    ("command", "programs"),
    [
        (["/bin/bash", "-euo", "pipefail", "-c", "a; b"], [["a"], ["b"]]),
        (["srun", "bash", "-lc", "--", "a; sh -c 'b & c'"], [["a"], ["b"], ["c"]]),
        (["sh", "-c", 'a "$1"; b "$@" $3', "sh", "-x", "1"], [["a", "-x"], ["b", "-x", "1", "$3"]]),
        (["bash", "serve.sh", "-c", "4096"], [["bash", "serve.sh", "-c", "4096"]]),
        (["python", "-c", "import a; b"], [["python", "-c", "import a; b"]]),
    ],
)
def test_only_a_shells_script_is_taken_apart(command, programs):
    assert shell.programs(command) == programs
