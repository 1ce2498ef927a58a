"""Diagnostics, their positions, and quick fixes."""

import subprocess
import sys

import pytest
from lsprotocol import types as lsp
from pygls.uris import from_fs_path

import nmgen

from support import EXAMPLES, PLAIN, changed

# An astral character, and three that Python takes for line ends and editors do not.
AWKWARD = "; Größe 😀 \x0c \x85 \u2028 µg\n"
TYPO = changed(PLAIN, ("S1 = V", "S1 = VV"))


def rules(diagnostics):
    return [found.code for found in diagnostics]


def errors(diagnostics):
    return [found for found in diagnostics if found.severity == lsp.DiagnosticSeverity.Error]


def test_findings_follow_the_text_and_go_with_the_buffer(editor):
    buffer = editor.open(PLAIN)
    assert buffer.diagnostics() == []
    for length in range(0, len(TYPO) + 1, 7):
        buffer.change(TYPO[:length])
    buffer.change(TYPO)
    assert rules(buffer.diagnostics()) == [found.rule for found in nmgen.lint(TYPO)] != []
    buffer.close()
    assert editor.diagnostics(buffer.uri, None) == []


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("bom", ["", "\ufeff"])
def test_a_finding_is_marked_where_it_is(editor, bom, newline):
    buffer = editor.open(bom + (AWKWARD + "; a\rb\n" + TYPO).replace("\n", newline))
    (found,) = errors(buffer.diagnostics())
    assert (found.range.start.line, buffer.within(found.range)) == (10, "VV")


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 20), ("utf-16", 16), ("utf-32", 15)])
def test_columns_are_in_the_negotiated_units(start_editor, encoding, column):
    editor = start_editor({"general": {"positionEncodings": [encoding]}})
    buffer = editor.open("\ufeff$TABLE FILE=😀 ETA1\n" + PLAIN)
    assert buffer.position("|ETA1").character == column
    assert buffer.shown(buffer.references("ETA|1", False)) == [(1, "ETA1"), (7, "ETA(1)")]
    assert editor.quit() == 0


def test_noqa_and_the_settings_file_are_honoured(editor, tmp_path):
    folder = tmp_path / "Größe #1"
    folder.mkdir()
    (folder / "oral.csv").write_bytes((EXAMPLES / "oral.csv").read_bytes())
    text = changed((EXAMPLES / "run1.mod").read_text(), ("S2 = V", "S2 = V\nSPARE = 1"))
    buffer = editor.open(text, folder / "unsaved.mod")
    assert rules(buffer.diagnostics()) == ["unread-variable"]
    buffer.change(text.replace("SPARE = 1", "SPARE = 1 ; noqa: unread-variable"))
    assert buffer.diagnostics() == []
    buffer.change(text)
    assert buffer.diagnostics()

    settings = folder / "nmgen.toml"
    settings.write_text('[lint]\nignore = ["unread-variable"]\n')
    event = lsp.FileEvent(settings.as_uri(), lsp.FileChangeType.Created)
    assert [one.method for one in editor.registered] == ["workspace/didChangeWatchedFiles"]
    editor.tell("workspace/didChangeWatchedFiles", lsp.DidChangeWatchedFilesParams([event]))
    assert buffer.diagnostics(lambda found: not found) == []

    settings.write_text('[lint]\nignore = ["nonsense"]\n')
    editor.tell("textDocument/didSave", lsp.DidSaveTextDocumentParams(buffer.id))
    (found,) = buffer.diagnostics(bool)
    assert "nmgen.toml: 'nonsense' is not a rule" in found.message
    assert "TVCL" in buffer.hover("|THETA(1)")
    assert buffer.actions("|ETA(2))")


@pytest.mark.parametrize("uri", ["file:///c%3A/My%20Runs/run1.mod", "file:///C:/Runs/run1.mod"])
def test_a_windows_uri_comes_back_as_the_editor_spelt_it(editor, uri):
    buffer = editor.open(TYPO, uri=uri)
    assert "VV" in [buffer.within(found.range) for found in buffer.diagnostics()]
    assert buffer.shown(buffer.definitions("|THETA(2)")) == [(12, "(0,25)")]


def test_a_finding_in_an_include_file_is_marked_on_its_line_and_in_its_buffer(editor, tmp_path):
    part = tmp_path / "scale.inc"
    part.write_bytes("\ufeffS1 = VV ; µ\r\n".encode())
    buffer = editor.open(changed(PLAIN, ("S1 = V", "$INCLUDE scale.inc")), tmp_path / "run.mod")
    (found,) = (one for one in buffer.diagnostics() if "VV" in one.message)
    assert buffer.within(found.range) == "scale.inc"
    assert found.message.startswith("scale.inc, line 1: ")
    place = lsp.Range(lsp.Position(0, 5), lsp.Position(0, 7))
    assert found.related_information[0].location == lsp.Location(from_fs_path(str(part)), place)
    assert buffer.actions("|scale.inc") == []

    included = editor.open("S1 = VV ; µ\r\n", part)
    assert [one.range for one in included.diagnostics()] == [place]
    buffer.change(buffer.text.replace("$INCLUDE", "VV = V\n$INCLUDE"))
    assert included.diagnostics(lambda found: not found) == []
    buffer.change(PLAIN)
    assert rules(included.diagnostics(bool)) == ["not-a-stream"]


def test_the_output_of_a_run_is_not_linted(editor, tmp_path):
    assert editor.open("TABLE NO. 1\n", tmp_path / "run1.ext").diagnostics() == []
    assert rules(editor.open("TABLE NO. 1\n", tmp_path / "a.mod").diagnostics()) == ["not-a-stream"]


def test_a_text_past_the_limit_says_so(editor):
    buffer = editor.open(PLAIN + ";" * 2_000_000)
    (found,) = buffer.diagnostics()
    assert "larger than 2,000,000 bytes" in found.message
    assert buffer.hover("|THETA(1)") is None


def test_every_half_typed_stream_gets_answers(editor):
    buffer = editor.open("")
    for length in range(1, len(PLAIN), 3):
        buffer.change(PLAIN[:length])
        assert rules(buffer.diagnostics()) == [d.rule for d in nmgen.lint(nmgen.parse(buffer.text))]
        cursor = f"{buffer.text}|"
        for request in (buffer.hover, buffer.definitions, buffer.references, buffer.actions):
            request(cursor)  # the client raises an error that the server answers with
        assert len(buffer.outline()) == buffer.text.count("$")


@pytest.mark.parametrize("which", ["editor", "bare_editor"])
def test_a_quick_fix_keeps_the_rest_of_the_text(request, which):
    good = "\ufeff" + (AWKWARD + PLAIN).replace("\n", "\r\n")
    buffer = request.getfixturevalue(which).open(good.replace("$ESTIMATION", "$ESTIMATON"))
    (action,) = buffer.actions("METHOD|", ["quickfix"])
    assert buffer.after(action) == good
    assert action.diagnostics[0] in buffer.diagnostics()
    assert buffer.actions("S1| = V") == []


def test_fix_all_is_lint_with_fix(editor, cli, tmp_path):
    path = tmp_path / "run.mod"
    text = changed(PLAIN, ("$INPUT", "stray words\n$INPUT"), ("S1 = V", "S1 = V ! scale"))
    path.write_bytes(text.replace("\n", "\r\n").encode())
    buffer = editor.open(path.read_bytes().decode(), path)
    (action,) = buffer.actions("|$PK", ["source.fixAll"])
    cli("lint", "--fix", path)
    assert buffer.after(action) == path.read_bytes().decode() != buffer.text


def test_without_pygls_the_extra_is_named_and_help_works():
    def run(word):
        code = (
            f"import sys, nmgen.cli as c; sys.modules['pygls']=None; sys.exit(c.main(['{word}']))"
        )
        return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)

    refused, helped = run("server"), run("--help")
    assert (refused.returncode, helped.returncode) == (2, 0)
    assert 'pip install ".[server]"' in refused.stderr
    assert "language server" in helped.stdout
