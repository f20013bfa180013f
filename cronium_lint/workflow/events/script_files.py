"""Finds the files of a repository that a command may run, by the paths that it names."""

import json
import posixpath
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from string import punctuation
from typing import NamedTuple

from cronium_lint.workflow.repository import File, Repository
from cronium_lint.workflow.source import LARGEST_WORKFLOW

COMMAND_KEYS = ("run", "script", "command")  # the last two are arguments of popular actions
PROGRAM_KEYS = ("main", "pre", "post", "entrypoint", "image")  # under an action's `runs`
ACTIVE_KEYS = frozenset({"if", "uses", *COMMAND_KEYS, *PROGRAM_KEYS})  # they matter without an expression

_SUFFIXES = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".pl", ".ps1", ".mk")
_SEPARATORS = bytes(sign for sign in punctuation.encode() if sign not in b"_./@+-")
_SEPARATORS_TO_BLANKS = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
_PACKAGE_MANAGERS = frozenset({"npm", "yarn", "pnpm", "bun"})
_FOLDER_COMMANDS = frozenset({"cd", "pushd", "-C"})
_IMPORT_WORDS = frozenset({"require", "from", "import", "-m"})
_FILES_OF_TOOLS = {
    "Dockerfile": "Dockerfile",
    "make": "Makefile",
    "just": "justfile",
    "nox": "noxfile.py",
    "pytest": "conftest.py",
}
_DEEPEST = 3  # a command runs a script, which runs a second, which runs a third
_MOST_FILES = 50  # of one command
_MOST_NAMES = 500  # of one command or script
_MOST_FOLDERS = 5


class _Words:
    """The words of a command or a script, among which are its paths."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._in_order = _split(text)
        self.distinct = dict.fromkeys(self._in_order).keys()

    def after(self, keywords: frozenset[str]) -> list[str]:
        """Return the distinct words that directly follow one of the keywords."""
        if self.distinct.isdisjoint(keywords):
            return []
        following = [word for previous, word in pairwise(self._in_order) if previous in keywords]
        return list(dict.fromkeys(following))


def _split(text: str) -> list[str]:
    """Return a text's words. Translating bytes is many times faster than a regular expression."""
    encoded = text.encode(errors="surrogatepass")  # a YAML or JSON escape can give a lone surrogate
    spaced = encoded.translate(_SEPARATORS_TO_BLANKS)
    return spaced.decode(errors="surrogatepass").split()


class ScriptFiles(NamedTuple):
    """The files that a command may run, and the paths of those that are too large or too many."""

    files: list[File]
    unread: list[str]


def find_script_files(command: str, folders: Sequence[str], repository: Repository) -> ScriptFiles:
    """Follow a command through the scripts that it names. Its paths may start at any of `folders`."""
    found = ScriptFiles([], [])
    seen = set()
    pending = deque([(command, folders, 1)])
    while pending:
        text, own_folders, depth = pending.popleft()
        for file in _files_named(_Words(text), own_folders, repository):
            if file.path in seen:
                continue
            seen.add(file.path)
            is_too_large = len(file.source.text) > LARGEST_WORKFLOW
            if is_too_large or depth > _DEEPEST or len(found.files) == _MOST_FILES:
                found.unread.append(f"./{file.path}")
                continue
            found.files.append(file)
            pending.append((file.source.text, [posixpath.dirname(file.path), *folders], depth + 1))
    return found


def may_name_script(commands: str, folders: Sequence[str], repository: Repository) -> bool:
    """Return False only if `find_script_files` finds nothing for any of the commands in a text."""
    words = _Words(commands)
    if len(words.distinct) > _MOST_NAMES or len(words.after(_FOLDER_COMMANDS)) > _MOST_FOLDERS:
        return True  # past a limit that each command may keep to
    if not words.distinct.isdisjoint(_PACKAGE_MANAGERS):
        packages = {_find("package.json", [folder], repository) for folder in _start_folders(words, folders)}
        packages.discard(None)
        if len(packages) > 1:
            return True  # only the first would be read, and each command may have its own
    return any(_files_named(words, folders, repository))


def _start_folders(words: _Words, folders: Sequence[str]) -> list[str]:
    """Return `folders`, then those that the words change to, and then the root."""
    # What follows an expression, as in ${{ github.workspace }}/ci, is taken to start at the root.
    given = [folder.rpartition("}}")[2].lstrip("/") for folder in folders]
    return [*given, *words.after(_FOLDER_COMMANDS)[:_MOST_FOLDERS], "."]


def _files_named(words: _Words, folders: Sequence[str], repository: Repository) -> Iterator[File]:
    folders = _start_folders(words, folders)
    if not words.distinct.isdisjoint(_PACKAGE_MANAGERS):
        scripts = _package_scripts(words, folders, repository)
        if scripts:
            words = _Words("\n".join([words.text, *scripts]))

    for name in islice(_possible_names(words), _MOST_NAMES):
        for file in _find_all(name, folders, repository):
            if _is_script(file):
                yield file
                break


def _possible_names(words: _Words) -> Iterator[str]:
    """Yield each path that the words may stand for, as a shell, make, Python or Node would look for it."""
    for word in [word for word in words.distinct if "." in word or "/" in word]:
        if word.endswith(_SUFFIXES) or "." not in word.rpartition("/")[2]:
            yield word
    yield from (name for tool, name in _FILES_OF_TOOLS.items() if tool in words.distinct)
    for word in words.after(_IMPORT_WORDS):
        if word.startswith(("./", "../")):
            yield from (f"{word}.js", f"{word}.ts", f"{word}/index.js")
        else:
            module = word.strip(".").replace(".", "/")
            yield from (f"{module}.py", f"{module}/__main__.py")


def _find(name: str, folders: Sequence[str], repository: Repository) -> File | None:
    return next(_find_all(name, folders, repository), None)


def _find_all(name: str, folders: Sequence[str], repository: Repository) -> Iterator[File]:
    # What is left of "$WORKSPACE/ci/run.sh" starts with a slash or with the variable's name, and a step
    # may have checked the repository out into a folder of its own.
    _, _, without_first_part = name.removeprefix("./").partition("/")
    for relative in filter(None, (name, without_first_part)):
        for folder in folders:
            file = repository.file(f"{folder or '.'}/{relative}")
            if file:
                yield file


def _is_script(file: File) -> bool:
    name = posixpath.basename(file.path)
    is_of_tool = name in _FILES_OF_TOOLS.values()
    return name.endswith(_SUFFIXES) or is_of_tool or file.source.text.startswith("#!")


def _package_scripts(words: _Words, folders: Sequence[str], repository: Repository) -> list[str]:
    """Return the scripts in package.json whose names are among `words`."""
    package = _find("package.json", folders, repository)
    if package is None:
        return []
    try:
        scripts = dict(json.loads(package.source.text)["scripts"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return []
    return [str(script) for name, script in scripts.items() if _Words(str(name)).distinct <= words.distinct]
