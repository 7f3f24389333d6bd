"""The `recrawl` command."""


def main() -> None:
    from recrawl.cli.app import start

    start()
