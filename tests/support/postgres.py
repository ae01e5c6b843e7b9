"""A throw-away PostgreSQL cluster on loopback. Import the fixtures into a conftest.py."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.servers import eventually, free_port, is_listening

PASSWORD = "only-" + "for-tests"


def find_programs():
    """Debian keeps the server's programs off PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


class Cluster:
    def __init__(self, programs, *, fsync=False, standby_of=None):
        self._programs, self._names = programs, itertools.count()
        self._home = Path(tempfile.mkdtemp(prefix="deedbook-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        (self._home / "password").write_text(PASSWORD)
        if self._user:
            for path in (self._home, self._home / "password"):
                shutil.chown(path, self._user)
        self.port = free_port()
        if standby_of:
            self._run("pg_basebackup", "-N", "-R", "-c", "fast", "-d", standby_of.url("postgres"))
        else:
            options = "-N -U deedbook -E UTF8 --locale=C -A password --pwfile=password"
            self._run("initdb", *options.split())
        with (self._home / "data" / "postgresql.conf").open("a") as settings:
            settings.write(f"port = {self.port}\nlisten_addresses = '127.0.0.1'\n")
            settings.write(f"unix_socket_directories = ''\nfsync = {fsync}\n")

    def _run(self, program, *args, check=True):
        command = [self._programs / program, "-D", self._home / "data", *args]
        done = subprocess.run(command, cwd=self._home, user=self._user, capture_output=True)
        assert not (check and done.returncode), done.stderr

    def start(self):
        self._run("pg_ctl", "-w", "-l", "log", "start")

    def stop(self):
        """As a crash does: there is no checkpoint, and the next start recovers."""
        self._run("pg_ctl", "-w", "-m", "immediate", "stop", check=False)

    def fall_behind(self):
        """Have a standby receive nothing more."""
        self._execute("ALTER SYSTEM SET primary_conninfo = ''")
        self._run("pg_ctl", "reload")

    def wait_for_standby(self):
        """Have each commit wait for a standby. The reload takes effect a moment later."""
        self._execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self._run("pg_ctl", "reload")
        eventually(lambda: self._execute("SELECT FROM pg_stat_replication WHERE sync_state='sync'"))

    def promote(self):
        self._run("pg_ctl", "-w", "promote")

    @contextmanager
    def frozen(self):
        """Stop every process of this cluster for the block. Its sockets stay open."""
        first = int((self._home / "data" / "postmaster.pid").read_text().split()[0])
        os.kill(first, signal.SIGSTOP)
        stopped = [first]
        try:
            listing = ["ps", "-o", "pid=", "--ppid", str(first)]
            for pid in map(int, subprocess.check_output(listing).split()):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGSTOP)
                    stopped.append(pid)
            yield
        finally:
            for pid in reversed(stopped):
                os.kill(pid, signal.SIGCONT)

    @contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def pooled(self, url):
        """Yield `url` as it is reached through PgBouncer, in transaction mode."""
        port = free_port()
        (self._home / "users").write_text(f'"deedbook" "{PASSWORD}"\n')
        (self._home / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = plain\nauth_file = users\npool_mode = transaction\n"
            "default_pool_size = 3\nserver_round_robin = 1\n"
        )
        program = shutil.which("pgbouncer", path="/usr/sbin") or needs.program("pgbouncer")
        command = [program, "-q", "pgbouncer.ini"]
        with subprocess.Popen(command, cwd=self._home, user=self._user) as pooler:
            try:
                eventually(lambda: pooler.poll() is not None or is_listening(port))
                assert pooler.poll() is None, "PgBouncer did not start"
                yield url.replace(f":{self.port}/", f":{port}/")
            finally:
                pooler.kill()

    def url(self, database):
        return f"postgresql://deedbook:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        return self.create_database(f"ledger{next(self._names)}", options)

    def create_database(self, name, options=""):
        self._execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def drop_database(self, url):
        self._execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _execute(self, statement):
        """Return whether it gave any row."""
        import psycopg

        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            return connection.execute(statement).rowcount > 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._home)


@pytest.fixture(scope="session")
def postgres():
    """A test that stops it must start it again."""
    with Cluster(find_programs() or needs.missing("PostgreSQL's initdb")) as cluster:
        yield cluster


@pytest.fixture
def postgres_url(postgres):
    url = postgres.new_database()
    yield url
    postgres.drop_database(url)


@pytest.fixture(params=["sqlite", "postgresql"])
def store_url(request, tmp_path):
    """An empty store of each kind. Import `postgres` and `postgres_url` with it."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres_url")
    return f"sqlite:///{tmp_path}/.deedbook/ledger.db"
