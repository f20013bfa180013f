"""The kinds of server that run workflows, and the folders in which they look for them."""

from enum import StrEnum

GITHUB_FOLDER = ".github/workflows"
GITEA_FOLDER = ".gitea/workflows"
WORKFLOW_FOLDERS = (GITHUB_FOLDER, GITEA_FOLDER)


class Forge(StrEnum):
    """A kind of server. Enterprise Server counts as GitHub."""

    GITHUB = "GitHub"
    GITEA = "Gitea"

    @property
    def folders(self) -> tuple[str, ...]:
        """Where it looks for workflows. It reads only the first of these that is a real folder."""
        if self is Forge.GITEA:
            return (GITEA_FOLDER, GITHUB_FOLDER)
        return (GITHUB_FOLDER,)


def forge_at(api_url: str) -> Forge:
    """Return the kind of server that has this API. Enterprise Server's ends in /api/v3."""
    if api_url.rstrip("/").endswith("/api/v1"):
        return Forge.GITEA
    return Forge.GITHUB
