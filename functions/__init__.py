"""Triggers only. All of them share one app."""

from pathlib import Path

from moorings.hosted import HostedApp

hosted = HostedApp(Path(__file__).parent.parent)
