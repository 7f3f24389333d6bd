"""Real Apache over a folder, on loopback, with gzip on and an access log that tests can read."""

import os

from demo.waiting import wait_until
from tests.support.nginx import Nginx, listens
from tests.support.programs import apache_modules, program

CONFIGURATION = """
ServerRoot "{folder}"
ServerName 127.0.0.1
Listen 127.0.0.1:{port}
PidFile apache.pid
ErrorLog error.log
{modules}
{user}
TypesConfig /dev/null
AddType text/html .html
AddOutputFilterByType DEFLATE text/html
MaxKeepAliveRequests 0
CustomLog access.log "%>s %B %U"
DocumentRoot "{root}"
"""
MODULES = ("mpm_event", "authz_core", "mime", "dir", "filter", "deflate")


class Apache(Nginx):
    """Started by root it serves as nobody, so `root` must be readable by all."""

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        text = CONFIGURATION.format(
            folder=self.folder,
            port=self.port,
            root=self.root,
            user="User nobody\nGroup nogroup" if os.geteuid() == 0 else "",
            modules="\n".join(
                f"LoadModule {name}_module {apache_modules()}/mod_{name}.so" for name in MODULES
            ),
        )
        (self.folder / "apache.conf").write_text(text)
        self._processes.start(
            "apache", [program("apache2"), "-f", str(self.folder / "apache.conf"), "-DFOREGROUND"]
        )
        wait_until(lambda: listens(self.port, self._processes), "Apache", every=0.02)
        return self
