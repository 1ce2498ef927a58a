"""Which rules run on which files: `nmgen.toml`, and the options that override it."""

from collections.abc import Iterable
from fnmatch import fnmatch
from os.path import abspath, isfile
from pathlib import Path
from typing import Any

from nmgen.errors import InputError
from nmgen.linting.registry import SEVERITIES, all_rules
from nmgen.syntax.diagnostics import did_you_mean

FILE_NAME = "nmgen.toml"
_LISTS = ("select", "ignore", "exclude")
_PER_FILE = "per-file-ignores"


def _absolute(path: Path) -> Path:
    return Path(abspath(path))  # noqa: PTH100 - takes out "..", and unlike resolve() keeps links


def _everything() -> dict[str, int]:
    return dict.fromkeys(all_rules(), 0)


def expand(selectors: str | Iterable[str]) -> dict[str, int]:
    """The rules that some names, topics and ALL stand for, each with how exactly it was named."""
    rules, chosen = all_rules(), dict[str, int]()
    given = selectors if isinstance(selectors, str) else ",".join(selectors)
    for word in given.lower().replace(",", " ").split():
        found = {name: 2 for name in rules if name == word}
        found = found or {name: 1 for name, rule in rules.items() if rule.topic == word}
        found = _everything() if word == "all" else found
        if not found and word not in SEVERITIES:
            hint = did_you_mean(word, [*rules, *(rule.topic for rule in rules.values())])
            raise InputError(f"'{word}' is not a rule or a topic{hint or '; see nmgen rule'}")
        for name, exactness in (found or {word: 1}).items():
            chosen[name] = max(exactness, chosen.get(name, 0))
    return chosen


class Choice:
    """Rules, and severities, that are selected and ignored. The more exact name wins."""

    def __init__(self, selected: dict[str, int], ignored: dict[str, int]) -> None:
        self._selected = selected
        self._ignored = ignored
        self.rules = [rule for rule in all_rules() if self._shows_some(rule)]

    def _shows_some(self, rule: str) -> bool:
        if rule in self._selected and not self._ignored:
            return True
        return any(self.shows(rule, severity) for severity in SEVERITIES)

    def shows(self, rule: str, severity: str) -> bool:
        selected, ignored = (
            max(names.get(rule, -1), names.get(severity, -1))
            for names in (self._selected, self._ignored)
        )
        return selected > ignored


class Config:
    """The `[lint]` table of one `nmgen.toml`. Its patterns start from that file's folder."""

    def __init__(self, path: Path | None = None) -> None:
        self._folder = _absolute(path).parent if path else Path()
        try:
            table = _read_table(path) if path else {}
            self.selected = expand(table["select"]) if "select" in table else _everything()
            self.ignored = expand(table.get("ignore", ()))
            self._per_file = {p: expand(names) for p, names in table.get(_PER_FILE, {}).items()}
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        self._excluded: list[str] = table.get("exclude", [])

    def _matches(self, pattern: str, file: Path) -> bool:
        file = _absolute(file)
        inner = file.relative_to(self._folder) if file.is_relative_to(self._folder) else file
        names = (*inner.parts, inner.as_posix(), *(folder.as_posix() for folder in inner.parents))
        return any(fnmatch(name, pattern.removeprefix("./").rstrip("/")) for name in names)

    def excludes(self, file: Path) -> bool:
        return any(self._matches(pattern, file) for pattern in self._excluded)

    def ignored_in(self, file: Path) -> dict[str, int]:
        found = (names for p, names in self._per_file.items() if self._matches(p, file))
        return {name: 2 for names in found for name in names}


def _read_table(path: Path) -> dict[str, Any]:
    import tomllib  # most runs have no such file

    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError("save this file as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(str(error)) from error
    for key in document.keys() & {*_LISTS, _PER_FILE}:
        raise InputError(f"{key} belongs under the heading [lint]")
    table = document.get("lint", {})
    if not isinstance(table, dict) or not isinstance(table.get(_PER_FILE, {}), dict):
        raise InputError(f"lint and lint.{_PER_FILE} must be tables")
    for key in table.keys() - {*_LISTS, _PER_FILE}:
        raise InputError(f"[lint] has no setting '{key}'{did_you_mean(key, [*_LISTS, _PER_FILE])}")
    for key, value in [*table.items(), *table.get(_PER_FILE, {}).items()]:
        is_list = isinstance(value, list) and all(isinstance(entry, str) for entry in value)
        if key != _PER_FILE and not is_list:
            raise InputError(f"'{key}' must be a list of strings, such as [\"unread-variable\"]")
    return table


class Settings:
    """`select` replaces the file's `select` and `ignore`; `ignore` adds to them."""

    def __init__(
        self,
        select: str | Iterable[str] | None = None,
        ignore: str | Iterable[str] = (),
        config: Path | None = None,
        isolated: bool = False,
    ) -> None:
        self._selected = None if select is None else expand(select)
        self._ignored = expand(ignore)
        self._given = Config(config) if config or isolated else None
        self._by_folder: dict[Path, Config] = {}
        self._choices: dict[object, Choice] = {}  # most files share one

    def config(self, folder: Path) -> Config:
        """That of the nearest `nmgen.toml` in this folder or above it."""
        folder = _absolute(folder)
        if self._given is None and folder not in self._by_folder:
            if isfile(folder / FILE_NAME):  # noqa: PTH113 - false for a folder that is shut
                self._by_folder[folder] = Config(folder / FILE_NAME)
            else:
                is_root = folder == folder.parent
                self._by_folder[folder] = Config() if is_root else self.config(folder.parent)
        return self._given or self._by_folder[folder]

    def choice(self, file: Path) -> Choice:
        config = self.config(file.parent)
        per_file = config.ignored_in(file)
        key = (config, *per_file)
        if key not in self._choices:
            self._choices[key] = self._choose(config, self._ignored | per_file)
        return self._choices[key]

    def _choose(self, config: Config, ignored: dict[str, int]) -> Choice:
        if self._selected is not None:
            return Choice(self._selected, ignored)
        return Choice(config.selected, config.ignored | ignored)
