"""The `sync` command."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import click

from cronium_lint.base.actions import add_summary, set_outputs
from cronium_lint.base.errors import CroniumError, Rejected
from cronium_lint.base.instants import Clock
from cronium_lint.base.locations import is_git_url
from cronium_lint.base.settings import Settings
from cronium_lint.base.text import count, did_you_mean, quoted
from cronium_lint.cli.common import mass_removal_option, print_json, require_owner_name
from cronium_lint.cli.shared_settings import GITHUB, REGISTRY, with_settings
from cronium_lint.model.forge import Forge, forge_at
from cronium_lint.registry import sync_output
from cronium_lint.registry.document import Document
from cronium_lint.registry.export import with_repositories
from cronium_lint.registry.local import check_same_forge, export_clone, repository_name
from cronium_lint.registry.stores import Store, open_store
from cronium_lint.registry.sync import Edit, EditResult, SyncResult, sync

_REPOSITORIES_PER_PROGRESS_LINE = 100


@click.command("sync")
@click.argument(
    "folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path), metavar="[DIR]"
)
@click.option("--repo", metavar="OWNER/NAME", help="Default: GITHUB_REPOSITORY, else from the origin's URL.")
@click.option(
    "--source",
    type=click.Choice(["worktree", "origin"]),
    help="Default: worktree for a file registry, and the origin's default branch for a git one.",
)
@click.option("--org", "owners", metavar="ORG", multiple=True, help="Scan an organization. Can be repeated.")
@click.option("--all", "everywhere", is_flag=True, help="Scan every installation of the GitHub App.")
@click.option("--remove", metavar="OWNER/NAME", help="Drop a repository from the registry.")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if the registry is out of date.")
@mass_removal_option
@click.option(
    "--format",
    "output",
    type=click.Choice(["text", "json", "github"]),
    default="text",
    help="Default: text. In Actions, github adds annotations and the step's summary.",
)
@with_settings(*REGISTRY, *GITHUB, "state")
@click.pass_obj
def command(
    clock: Clock,
    folder: Path | None,
    repo: str | None,
    source: str | None,
    owners: Sequence[str],
    everywhere: bool,
    remove: str | None,
    check: bool,
    allow_mass_removal: bool,
    output: str,
    settings: Settings,
) -> None:
    """Write the schedules of a repository, or of whole organizations, to the registry.

    The registry is the file of schedules that the dispatcher follows. A workflow with errors keeps its last
    good entry there. DIR defaults to this repository.
    """
    one_repository = folder or repo or source
    chosen_modes = [mode for mode in (one_repository, owners, everywhere, remove) if mode]
    if len(chosen_modes) > 1:
        raise click.UsageError(
            "Choose one of: a repository (DIR, --repo, --source), --org, --all or --remove."
        )

    with _reporting_failure(output):
        store = open_store(settings, os.environ)
        if remove:
            result = sync(store, _removal_edit(remove), f"the removal of {remove}", check=check)
        elif owners or everywhere:
            subject = ", ".join(owners) or "every installation"
            with closing(_ScanProgress()) as progress:
                edit = _scan_edit(settings, clock, owners, progress, allow_mass_removal=allow_mass_removal)
                result = sync(store, edit, subject, check=check)
        else:
            folder = folder or Path()
            forge = forge_at(settings.api_url)
            name = repository_name(folder, repo, forge, os.environ)
            edit = _clone_edit(folder, name, source or _default_source(settings), forge)
            result = sync(store, edit, name, check=check)

    _print_result(result, store, output, check=check)
    is_out_of_date = check and result.changed
    if result.errors or result.unread or is_out_of_date:
        sys.exit(1)


class _ScanProgress:
    """A scan's progress on stderr: a bar for each owner on a terminal, and occasional lines elsewhere."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._bar: Any = None  # click doesn't export the class
        self._exit_stack = ExitStack()

    def show(self, owner: str, done: int, total: int) -> None:
        if self._on_terminal:
            self._advance_bar(owner, done, total)
        elif done == total or done % _REPOSITORIES_PER_PROGRESS_LINE == 0:
            click.echo(f"{owner}: read {done:,} of {count(total, 'repository', 'repositories')}", err=True)

    def close(self) -> None:
        """End the current bar's line, if there is one, and give the terminal its cursor back."""
        self._exit_stack.close()

    def _advance_bar(self, owner: str, done: int, total: int) -> None:
        if done == 1:
            bar = click.progressbar(length=total, label=owner, show_pos=True, file=sys.stderr)
            self._bar = self._exit_stack.enter_context(bar)
        self._bar.update(1)
        if done == total:
            self.close()


def _default_source(settings: Settings) -> str:
    if is_git_url(settings.registry):
        return "origin"
    return "worktree"


def _clone_edit(folder: Path, name: str, source: str, forge: Forge) -> Edit:
    def edit(document: Document) -> EditResult:
        check_same_forge(document, name, forge)
        read = [export_clone(folder, name, source, forge, os.environ)]
        return EditResult(with_repositories(document, read), read)

    return edit


def _removal_edit(name: str) -> Edit:
    def edit(document: Document) -> EditResult:
        updated = with_repositories(document, read=[], gone=[name])
        if updated == document:
            fix = did_you_mean(name, document["repositories"], "there is nothing to remove")
            raise Rejected(f"{quoted(name)} is not in the registry", fix)
        return EditResult(updated)

    return edit


def _scan_edit(
    settings: Settings,
    clock: Clock,
    owners: Sequence[str],
    progress: _ScanProgress,
    *,
    allow_mass_removal: bool,
) -> Edit:
    # Imported here, so that the Action can sync one repository without installing an HTTP library.
    from cronium_lint.cli.reserve import beside_dispatcher
    from cronium_lint.github.client import GitHub
    from cronium_lint.registry.scan import scan_edit
    from cronium_lint.registry.scan_cache import ScanCache, cache_path

    for owner in owners:
        require_owner_name(owner)
    github = beside_dispatcher(GitHub.connect(settings, os.environ, clock), settings)
    cache = ScanCache(cache_path(os.environ, "scan", settings.api_url))
    return scan_edit(github, owners, cache, progress.show, allow_mass_removal=allow_mass_removal)


@contextmanager
def _reporting_failure(output: str) -> Iterator[None]:
    """In the github format, also show an error that ends the sync as an annotation and in the summary."""
    try:
        yield
    except CroniumError as error:
        if output == "github":
            click.echo(sync_output.failure_annotation(error))
            add_summary(sync_output.failure_summary_blocks(error), os.environ)
        raise


def _print_result(result: SyncResult, store: Store, output: str, *, check: bool) -> None:
    """Print the result. In the github format, stdout has nothing but workflow commands."""
    for line in sync_output.problem_lines(result, check=check):
        click.echo(line, err=True)
    set_outputs(sync_output.step_outputs(result), os.environ)
    if output == "json":
        print_json(sync_output.result_json(result))
        return
    click.echo(sync_output.result_text(result, store, check=check), err=output == "github")
    if output == "github":
        for line in sync_output.annotations(result, check=check):
            click.echo(line)
        add_summary(sync_output.summary_blocks(result, check=check), os.environ)
