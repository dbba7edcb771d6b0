"""Names made from an endpoint or a machine: `{name}-ip`, `{member}.{tags.env}`."""

import re
from collections.abc import Callable
from functools import lru_cache

from moorings.core.spelling import near_miss

_FROM_NAME = {"name", "nameDashed"}
FROM_FQDN = {"fqdn", "fqdnDashed", "host"}
OF_ENDPOINTS = FROM_FQDN | {"member"}
FIELDS = sorted({*_FROM_NAME, "resourceGroup", *OF_ENDPOINTS})
TAG = "tags."

_FIELD = re.compile(r"\{([^{}]*)\}")


@lru_cache(maxsize=256)
def fields_of(template: str) -> frozenset[str]:
    return frozenset(_FIELD.findall(template))


def is_own_name(template: str) -> bool:
    """Whether the name is made from the source's own. Machines never share such a name."""
    return bool(fields_of(template) & _FROM_NAME)


def fill(template: str, value_of: Callable[[str], str]) -> str:
    """Fills in the template in one pass, so that braces in a tag's value are not taken for fields."""
    return _FIELD.sub(lambda found: value_of(found[1]), template)


def check_template(template: str) -> str:
    if set(_FIELD.sub("", template)) & set("{}"):
        raise ValueError(f"{template!r} has a brace without its partner")
    for field in fields_of(template):
        if field not in FIELDS and not (field.startswith(TAG) and field != TAG):
            known = [*FIELDS, f"{TAG}<key>"]
            close = near_miss(re.sub(r"\..*", ".<key>", field), known)
            advice = f"did you mean {{{close}}}?" if close else f"the fields are {', '.join(known)}"
            raise ValueError(f"{{{field}}} is not a field; {advice}")
    return template
