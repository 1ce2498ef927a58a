import shlex
import shutil
import subprocess
import sys

import pytest

from nmgen.cli import command_names
from nmgen.transforms.kinds import kind_names

BASH = shutil.which("bash")


@pytest.fixture
def complete(cli, tmp_path):
    """What bash offers for the last word of a line, in a folder that holds two files."""
    if BASH is None or sys.platform == "win32":
        pytest.skip("there is no bash")
    script = cli("completion", "bash").out
    for name in ("run 1.mod", "edits.toml"):
        (tmp_path / name).touch()

    def offered(line):
        words = line.split(" ")
        call = f"""
            COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}
            [[ $(complete -p nmgen) =~ -F\\ ([^ ]+) ]] && ${{BASH_REMATCH[1]}}
            printf '%s\\n' "${{COMPREPLY[@]}}"
        """
        done = subprocess.run(
            [BASH], input=script + call, cwd=tmp_path, capture_output=True, text=True, check=True
        )
        assert not done.stderr
        return sorted(filter(None, done.stdout.splitlines()))

    return offered


def test_bash_completes_commands_options_names_and_files(complete):
    expected = {
        "nmgen ": command_names(),
        "nmgen emit ": sorted([*kind_names(), "all", "prior"]),
        "nmgen emit boxcox r": ["run 1.mod"],
        "nmgen emit boxcox x.mod --in-": ["--in-place"],
        "nmgen emit --spec e": ["edits.toml"],
        "nmgen emit --spec edits.toml r": ["run 1.mod"],
        "nmgen emit prior x.mod --from r": ["run 1.mod"],
        "nmgen lint a.mod r": ["run 1.mod"],
        "nmgen lint --format s": ["sarif"],
        "nmgen lint --ignore missing-el": ["missing-else"],
        "nmgen rule missing-el": ["missing-else"],
        "nmgen prior sh": ["show"],
        "nmgen screen x.mod --transform h": ["heavy-tail"],
        "nmgen shape j": ["john-draper"],
        "nmgen shape r": ["run 1.mod"],
    }
    assert {line: complete(line) for line in expected} == expected


@pytest.mark.parametrize("shell", ["zsh", "fish", "powershell"])
def test_the_other_scripts_know_the_options_and_transforms(cli, shell):
    done = cli("completion", shell)
    assert done.code == 0
    assert all(word in done.out for word in ("unsafe-fixes", "john-draper", "calibrate"))
    assert "5%%" not in done.out


def test_help_lists_every_command_and_imports_none():
    code = (
        "import atexit, sys, nmgen.cli\n"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
        "nmgen.cli.main(['--help'])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert set(command_names()) <= set(done.stdout.split())
    assert not {"pygls", "shtab", "numpy", "pydantic"} & set(done.stderr.split())
