"""The configuration's JSON Schema."""

from typing import Any

from moorings.config.root import Config


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema()
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "moorings.yaml"}
