"""A temporary PostgreSQL server from the installed binaries. It refuses to run as root."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest


class Postgres:
    def __init__(self, binaries, folder, durable):
        self._binaries, self._folder, self._durable = binaries, folder, durable
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._run("initdb", "-U", "exitgate", "-A", "trust", "-E", "UTF8", "--no-sync")

    def start(self):
        settings = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -c fsync={self._durable}"
        self._run("pg_ctl", "start", "-w", "-l", f"{self._folder}/log", "-o", settings)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def new_database(self, name):
        server = f"postgresql://exitgate@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        command = [self._binaries / program, "-D", f"{self._folder}/data", *arguments]
        subprocess.run(command, check=True, user=self._user, cwd="/", stdout=subprocess.DEVNULL)


@contextlib.contextmanager
def temporary_postgres(durable=False):
    found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    if not any(found):
        pytest.skip("needs PostgreSQL: apt-get install postgresql, or brew install postgresql")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(next(filter(None, found))).resolve().parent, folder, durable)
        server.start()
        try:
            yield server
        finally:
            server.stop()
