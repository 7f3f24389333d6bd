"""`make demo`: a shop, Airflow and a mailbox on loopback, and two tables that follow the shop."""

import argparse
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from demo.mailbox import Mailbox
from demo.shop import Shop
from demo.stack import AirflowStack
from demo.story import Story, say
from recrawl.errors import RecrawlError

SOURCES = Path(__file__).with_name("sources")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m demo", description=__doc__)
    parser.add_argument(
        "--once", action="store_true", help="play the story to the alert mail, check it, and exit"
    )
    once = parser.parse_args().once
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _interrupt)
    home = Path(tempfile.mkdtemp(prefix="recrawl-demo-"))
    try:
        _play(home, once)
    except KeyboardInterrupt:
        shutil.rmtree(home)
        say("Stopped.")
        return 130 if once else 0
    except (RuntimeError, TimeoutError, RecrawlError) as error:
        print(f"\nThe demo failed: {error}\nAirflow's logs are in {home}", file=sys.stderr)
        return 1
    shutil.rmtree(home)
    return 0


def _play(home: Path, once: bool) -> None:
    say("Starting PostgreSQL, Airflow, a shop and a mailbox. This takes about half a minute.")
    with Shop() as shop, Mailbox() as mailbox:
        airflow = AirflowStack(home, smtp_port=mailbox.smtp_port, env={"SHOP_URL": shop.url})
        shutil.copytree(SOURCES, airflow.sources, dirs_exist_ok=True)
        with airflow:
            story = Story(airflow, shop, mailbox)
            story.introduce()
            story.load_and_follow()
            if once:
                story.break_lastmod()
            else:
                story.keep_running()


def _interrupt(*_: object) -> None:
    # A second Ctrl-C must not cut short the stopping of what was started.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


if __name__ == "__main__":
    sys.exit(main())
