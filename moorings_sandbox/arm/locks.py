"""Management locks."""

from .. import ids
from ..messages import AzureError, Response
from ..store import Resource
from .routing import Call, read, route

LOCKS = "Microsoft.Authorization/locks"


def _locks(call: Call) -> list[Resource]:
    return call.world.store.under(ids.subscription_of(call.key), ids.LOCK)


def _scope(lock: Resource) -> str:
    return ids.split_provider(lock.key)[0]


def check_locks(call: Call) -> None:
    if call.action.startswith(LOCKS):
        return
    deleting = call.request.method == "DELETE"
    for lock in _locks(call):
        above, below = ids.within(call.key, _scope(lock)), ids.within(_scope(lock), call.key)
        if (above or below) if deleting else (above and lock.properties.get("level") == "ReadOnly"):
            raise AzureError(
                409,
                "ScopeLocked",
                f"The scope '{call.path}' cannot perform {'delete' if deleting else 'write'} operation "
                f"because following scope(s) are locked: '{ids.split_provider(lock.id)[0]}'. "
                "Please remove the lock and try again.",
            )


route("GET", f"{LOCKS}/*")(read)


@route("GET", LOCKS)
def list_locks(call: Call) -> Response:
    """Those that a scope inherits and, without `atScope()`, those inside it."""
    scope, inside = call.scope.lower(), call.query.get("$filter", "").lower() != "atscope()"
    return call.page(
        _locks(call),
        keep=lambda lock: ids.within(scope, _scope(lock)) or (inside and ids.within(_scope(lock), scope)),
    )


@route("PUT", f"{LOCKS}/*")
def put_lock(call: Call) -> Response:
    if call.scope != ids.subscription_of(call.scope):
        call.existing(ids.top_of(call.scope))
    old = call.world.store.get(call.path)
    body = call.new_body(old, located=False)
    if body["properties"].get("level") not in ("CanNotDelete", "ReadOnly"):
        raise AzureError(400, "InvalidLockLevel", "A lock's level is CanNotDelete or ReadOnly.")
    return call.show(call.world.save(body), 200 if old else 201)


@route("DELETE", f"{LOCKS}/*")
def delete_at_once(call: Call) -> Response:
    resource = call.world.store.get(call.path)
    call.check_preconditions(resource.etag if resource else None)
    if resource is None:
        return Response(204)
    call.world.store.remove(resource)
    return Response(200)
