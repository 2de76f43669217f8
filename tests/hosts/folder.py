"""The folder that is served: one page to find, others to pass over, and one that is long."""

from pathlib import Path

PAGE_URI = "file:///guides/deploy.md"
LONG_PAGE_URI = "file:///reference/errors.md"

# These have characters that a host could escape or re-encode on the way to its model.
BEFORE = 'Roll back with `ship undo` if "errors" > 2% & rising. Ask Zoë in 東京.'
AFTER = 'Roll back with `ship revert` if "errors" > 1% & rising. Ask René in 大阪.'


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        (path / "guides").mkdir(parents=True)
        (path / "reference").mkdir()
        (path / "README.md").write_text("# Handbook\n\nHow this team works.\n")
        (path / "guides/holidays.md").write_text("# Holidays\n\nBook them a month ahead.\n")
        errors = [f"- E{code:04}: the request was refused.\n" for code in range(2000)]
        (path / "reference/errors.md").write_text("# Error codes\n\n" + "".join(errors))
        self.save_page(BEFORE)

    def save_page(self, text: str) -> None:
        """Replaces the page by a rename, so that nobody reads half of it."""
        draft = self.path.parent / "draft"
        draft.write_text(f"# Deploying\n\n{text}\n", encoding="utf-8")
        draft.rename(self.path / "guides/deploy.md")
