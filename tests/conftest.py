import gc

from tests.support.new_ledgers import repeated_migrations  # noqa: F401
from tests.support.postgres import postgres, postgres_url, store_url  # noqa: F401
from tests.support.provider import provider  # noqa: F401


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every framework that the tests import


def pytest_sessionfinish():
    gc.collect()
    gc.freeze()  # or pytest's own five collections take seconds
