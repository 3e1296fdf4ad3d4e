"""What the metrics count."""

import pytest
import structlog
from prometheus_client import REGISTRY

from extender.scheduling.writes import Outgoing, Result
from extender.service import telemetry
from tests.extender.scheduling.world import World


@pytest.fixture
def errors(monkeypatch):
    telemetry.configure_logs("error")
    monkeypatch.setattr(telemetry, "log", structlog.get_logger())
    before = REGISTRY.get_sample_value("gangsat_errors_total")
    yield lambda: REGISTRY.get_sample_value("gangsat_errors_total") - before
    structlog.reset_defaults()


def test_an_error_is_counted_whichever_part_logs_it(errors):
    structlog.get_logger().exception("object skipped")
    structlog.get_logger().warning("write failed")

    assert errors() == 1


def test_an_error_in_taking_a_result_is_counted(errors):
    class Served(World):
        journal = staticmethod(telemetry.journal)

    Served(1).scheduler.written(Outgoing(None, lambda result: 1 / 0), Result())

    assert errors() == 1
