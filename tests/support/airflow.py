"""One running Airflow for the whole test session, since starting it is the dearest thing the tests do.

Ask for the `airflow` fixture (an AirflowStack) and `mailbox`. Give each test's sources names and mail
addresses of their own, and pause a scheduled DAG afterwards. Its auth manager is FAB, which has permissions
per DAG. Tests that use it are marked slow and kept in one xdist group by conftest.py.
"""

import pytest

DEFAULTS = "schedule: manual\nhttp: {delay: 0s, retries: 0}\n"


@pytest.fixture(scope="session")
def mailbox():
    from demo.mailbox import Mailbox

    with Mailbox() as mailbox:
        yield mailbox


@pytest.fixture(scope="session")
def airflow(tmp_path_factory, mailbox):
    from demo.stack import AirflowStack

    stack = AirflowStack(tmp_path_factory.mktemp("airflow"), smtp_port=mailbox.smtp_port, auth_manager="fab")
    (stack.sources / "_defaults.yml").write_text(DEFAULTS)
    with stack:
        yield stack
