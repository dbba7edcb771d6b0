"""The configuration: one section for each job, and what they share."""

from moorings.config.loading import load_config, parse_config
from moorings.config.root import Config

__all__ = ["Config", "load_config", "parse_config"]
