from pathlib import Path

from tools.reference import commands, library

FOLDER = Path(__file__).parents[2] / "docs/reference"


def pages() -> dict[Path, str]:
    parts = {"commands.md": commands.page(), "library.md": library.page()}
    return {FOLDER / name: "\n\n".join(filter(None, page)) + "\n" for name, page in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
