"""The `recrawl` command."""

from recrawl.cli.startup import importing


def main() -> None:
    with importing():
        from recrawl.cli.app import start

    start()
