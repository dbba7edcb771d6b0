"""Sends outcomes to where the operator watches."""

import logging

from moorings.azure.connection import Connection
from moorings.config import Config
from moorings.engine.outcome import Outcome, Report


def reporter(config: Config, connection: Connection) -> Report:
    def report(outcome: Outcome) -> None:
        logging.getLogger("moorings.outcomes").log(
            logging.WARNING if outcome.troubled else logging.INFO, "%s", outcome.reason
        )

    return report
