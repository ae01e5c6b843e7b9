"""With a synchronous standby, a failover gives back nothing that was used, counted or revoked."""

import pytest

from policy import InvalidToken, Scope
from tests.operations.calls import ALICE, attempt, grant_all
from tests.support import needs
from tests.support.postgres import Cluster, find_programs
from tests.support.servers import eventually


@pytest.fixture
def pair():
    """A primary, its synchronous standby, and a URL that names both."""
    programs = find_programs() or needs.missing("PostgreSQL's initdb")
    with Cluster(programs) as primary:
        url = primary.new_database()
        with Cluster(programs, standby_of=primary) as standby:
            primary.wait_for_standby()
            port = f":{primary.port}"
            yield primary, standby, url.replace(port, f"{port},127.0.0.1:{standby.port}")


def test_all_that_a_host_was_told_survives_the_primary(pair, open_host):
    primary, standby, url = pair
    host, budget = open_host(url, timeout="2s"), Scope("*", budget=1, id="team")
    token = host.issue(ALICE, Scope("*"))
    assert attempt(host, "wire") == "approval"
    grant_all(host)
    ran = [attempt(host, name, budget) for name in ["wire", "spend", "read", *["count"] * 25]]
    assert set(ran) == {"ran"}
    host.revoke(token)

    with standby.frozen():  # what only the primary has must let no call through
        assert attempt(host, "spend", Scope("*", budget=1, id="other")) == "unavailable"
        primary.stop()
    standby.promote()

    newcomer = open_host(url, "b")
    for each in (newcomer, host):
        eventually(lambda each=each: attempt(each, "count") != "unavailable")
        answers = [attempt(each, name, budget) for name in ("wire", "spend", "send", "count")]
        assert answers == ["approval", "budget", "history", "quota"]
        with pytest.raises(InvalidToken), each.acting_with(token):
            pass
    host.log.flush()
    newcomer.log.verify()
    assert newcomer.log.count(outcome="succeeded", action="count") == 25
