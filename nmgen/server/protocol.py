"""The conversation with the editor: open buffers, what it can do, and its requests.

Each request is answered at once and in order, so no answer is for an older text.
"""

import asyncio
import logging
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.metadata import version
from time import monotonic
from typing import Any, TypeVar

from lsprotocol import types as lsp
from pygls.capabilities import get_capability  # type: ignore[attr-defined]
from pygls.lsp.server import LanguageServer

from nmgen.errors import InputError
from nmgen.linting.settings import FILE_NAME
from nmgen.server import navigation
from nmgen.server.actions import FIX_ALL, QUICK_FIX, TRANSFORM, Actions, Outcome
from nmgen.server.diagnostics import diagnostics, unchecked
from nmgen.server.document import Document
from nmgen.server.hover import hover
from nmgen.syntax.diagnostics import printable

Answer = TypeVar("Answer")

_PAUSE = 0.005  # seconds; long enough to read the changes that queued up during a check
_BUSY = 0.05  # seconds after a check in which a change may be one of those


class Server(LanguageServer):
    def __init__(self) -> None:
        # Whole texts, since pygls misplaces a partial change that follows a form feed.
        super().__init__("nmgen", version("nmgen"), lsp.TextDocumentSyncKind.Full)
        self.documents: dict[str, Document] = {}
        self.was_shut_down = False
        self._checks: dict[str, asyncio.TimerHandle] = {}
        self._last_check = 0.0
        self._have_included: set[str] = set()  # now, or before an $INCLUDE was deleted

    def supports(self, capability: str) -> Any:
        return get_capability(self.client_capabilities, capability)

    def update(self, uri: str, number: int, text: str) -> None:
        self.documents[uri] = Document(uri, number, text, self.workspace.position_codec)
        self._check_soon(uri)

    def check_all(self) -> None:
        """An include file, a data file or nmgen.toml may have changed."""
        for uri, document in self.documents.items():
            self.documents[uri] = document.renewed()
            self._check_soon(uri)

    def check_included(self, stream: Document) -> None:
        """Open include files show the findings of the streams that include them."""
        with suppress(InputError):
            if stream.stream.includes:
                self._have_included.add(stream.uri)
        if stream.uri in self._have_included:
            for uri in self.documents.keys() - {stream.uri}:
                self._check_soon(uri, spread=False)

    def _check_soon(self, uri: str, spread: bool = True) -> None:
        if uri in self._checks and not spread:
            return
        if waiting := self._checks.get(uri):
            waiting.cancel()
        pause = _PAUSE if monotonic() < self._last_check + _BUSY else 0
        self._checks[uri] = asyncio.get_running_loop().call_later(pause, self._check, uri, spread)

    def _check(self, uri: str, spread: bool) -> None:
        del self._checks[uri]
        if (document := self.documents.get(uri)) is None or self.was_shut_down:
            return
        try:
            found = diagnostics(document, self.documents.values())
            if spread:
                self.check_included(document)
        except Exception as error:  # older findings must not stay on show
            logging.getLogger(__name__).exception("cannot check %s", uri)
            found = [unchecked(f"a fault in nmgen ({error!r})")]
        self.text_document_publish_diagnostics(
            lsp.PublishDiagnosticsParams(uri, found, document.version)
        )
        self._last_check = monotonic()

    def answer(self, uri: str, question: Callable[[Document], Answer]) -> Answer | None:
        """None for a buffer that is not open, or that has a diagnostic to say it is unreadable."""
        with suppress(InputError):
            return question(self.documents[uri]) if uri in self.documents else None
        return None

    def actions(self, document: Document) -> Actions:
        return Actions(document, bool(self.supports("workspace.workspace_edit.document_changes")))


server = Server()


def serve() -> int:
    """Serve over stdin and stdout. The protocol asks for 1 if the editor sent no `shutdown`."""
    logging.basicConfig(level=logging.ERROR)
    # After a KeyboardInterrupt, pygls would wait for ever on its thread that reads stdin.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # pygls closes its output, and the command line still flushes stdout afterwards.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output:
        server.start_io(stdout=output)
    return 0 if server.was_shut_down else 1


@server.feature(lsp.INITIALIZED)
def _watch_settings(_: lsp.InitializedParams) -> None:
    if server.supports("workspace.did_change_watched_files.dynamic_registration"):
        watchers = [lsp.FileSystemWatcher(f"**/{FILE_NAME}")]
        options = lsp.DidChangeWatchedFilesRegistrationOptions(watchers)
        watch = lsp.Registration(FILE_NAME, lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        server.client_register_capability(lsp.RegistrationParams([watch]))


@server.feature(lsp.SHUTDOWN)
def _shut_down(_: None) -> None:
    server.was_shut_down = True


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: lsp.DidOpenTextDocumentParams) -> None:
    buffer = params.text_document
    server.update(buffer.uri, buffer.version, buffer.text)


@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: lsp.DidChangeTextDocumentParams) -> None:
    buffer = params.text_document
    if params.content_changes:
        server.update(buffer.uri, buffer.version, params.content_changes[-1].text)
    elif known := server.documents.get(buffer.uri):
        server.update(buffer.uri, buffer.version, known.text)


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: lsp.DidCloseTextDocumentParams) -> None:
    if document := server.documents.pop(params.text_document.uri, None):
        server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(document.uri, []))
        server.check_included(document)


@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
def _saved(_: lsp.DidSaveTextDocumentParams) -> None:
    server.check_all()


@server.feature(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def _settings_changed(_: lsp.DidChangeWatchedFilesParams) -> None:
    server.check_all()


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def _hover(params: lsp.HoverParams) -> lsp.Hover | None:
    formats = server.supports("text_document.hover.content_format") or ()
    markdown = lsp.MarkupKind.Markdown in formats
    return server.answer(
        params.text_document.uri, lambda d: hover(d, d.positions.offset(params.position), markdown)
    )


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def _definition(params: lsp.DefinitionParams) -> list[lsp.Location] | None:
    return server.answer(
        params.text_document.uri,
        lambda d: navigation.definitions(d, d.positions.offset(params.position)),
    )


@server.feature(lsp.TEXT_DOCUMENT_REFERENCES)
def _references(params: lsp.ReferenceParams) -> list[lsp.Location] | None:
    declarations = params.context.include_declaration
    return server.answer(
        params.text_document.uri,
        lambda d: navigation.references(d, d.positions.offset(params.position), declarations),
    )


@server.feature(lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def _outline(
    params: lsp.DocumentSymbolParams,
) -> list[lsp.DocumentSymbol] | list[lsp.SymbolInformation]:
    uri = params.text_document.uri
    records = server.answer(uri, navigation.outline) or []
    nests = server.supports("text_document.document_symbol.hierarchical_document_symbol_support")
    return records if nests else navigation.flattened(uri, records)


@server.feature(
    lsp.TEXT_DOCUMENT_CODE_ACTION,
    lsp.CodeActionOptions([QUICK_FIX, TRANSFORM, FIX_ALL], resolve_provider=True),
)
def _code_actions(params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    uri, only = params.text_document.uri, params.context.only
    makers: dict[str, Callable[[Document], Iterable[lsp.CodeAction]]] = {
        QUICK_FIX: lambda d: server.actions(d).quick_fixes(params.range),
        TRANSFORM: lambda d: _transforms(d, params.range),
        FIX_ALL: lambda d: server.actions(d).fix_all(),
    }
    # A kind takes in those below it: "refactor" asks for "refactor.rewrite.transform".
    asked = tuple(f"{getattr(kind, 'value', kind)}." for kind in only or (QUICK_FIX, TRANSFORM))

    def made(kind: str) -> list[lsp.CodeAction]:
        return server.answer(uri, lambda document: list(makers[kind](document))) or []

    return [action for kind in makers if f"{kind}.".startswith(asked) for action in made(kind)]


def _transforms(document: Document, selected: lsp.Range) -> list[lsp.CodeAction]:
    offered = list(server.actions(document).transforms(document.positions.span(selected)))
    if "edit" in (server.supports("text_document.code_action.resolve_support.properties") or ()):
        return offered
    for action in offered:  # this editor needs each edit now, and shows only the title
        if remarks := _complete(action).remarks:
            action.title = _headed(action.title, remarks)
        action.data = None
    return offered


@server.feature(lsp.CODE_ACTION_RESOLVE)
def _resolve(action: lsp.CodeAction) -> lsp.CodeAction:
    if action.data:
        outcome = _complete(action)
        kind = lsp.MessageType.Info if outcome.edit else lsp.MessageType.Warning
        message = _headed(action.title, (*outcome.remarks, *outcome.checks))
        inert = message.replace("](", "] (")  # VS Code makes links even in messages
        server.window_show_message(lsp.ShowMessageParams(kind, inert))
    return action


def _headed(title: str, remarks: Iterable[str]) -> str:
    text = printable("; ".join(remarks))
    return text if text.startswith(title) else f"{title}: {text}"


def _complete(action: lsp.CodeAction) -> Outcome:
    """Give a transform its edit, or the reason why it has none."""
    data = action.data or {}
    document = server.documents.get(data["uri"])
    if document is None or document.stamp != data["stamp"]:
        outcome = Outcome(None, ["not applied, as the text has changed; ask for it again"])
    else:
        outcome = server.actions(document).transformed(data["kind"], data["eta"])
    action.edit = outcome.edit
    if not outcome.edit and server.supports("text_document.code_action.disabled_support"):
        action.disabled = lsp.CodeActionDisabled(printable(outcome.remarks[0]))
    return outcome
