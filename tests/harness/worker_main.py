"""Runs in the worker's own Python, and drives Microsoft's worker library as Azure's host does.

The first line on stdout is the index of the app in the current folder. After that, each JSON line on
stdin is an invocation and gets one line in reply.
"""

import asyncio
import json
import logging
import os
import sys
import uuid
from pathlib import Path
from types import SimpleNamespace as Message

import azure_functions_runtime as runtime
from azure.functions.decorators.core import BindingDirection, DataType


class StatusResult(Message):
    Failure, Success = 0, 1


class BindingInfo(Message):
    out, inout, undefined = BindingDirection.OUT.value, BindingDirection.INOUT.value, DataType.UNDEFINED.value


class OneOf(Message):
    def WhichOneof(self, _group):  # noqa: N802 (protobuf's name)
        return next(name for name in vars(self) if name != "name")


# The host's protobuf classes are not on PyPI. The library only builds them and reads their fields.
PROTOS = Message(
    StatusResult=StatusResult,
    BindingInfo=BindingInfo,
    FunctionMetadataResponse=Message,
    InvocationResponse=Message,
    RpcException=Message,
    RpcFunctionMetadata=Message,
    RpcRetryOptions=Message,
    WorkerInitResponse=Message,
    WorkerMetadata=Message,
)


class Channel(logging.Handler):
    """Sends replies to the host, each with what the app has logged since the last."""

    def __init__(self):
        super().__init__()
        self._logs = []
        # What the app prints must not mix with the replies.
        self._replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def emit(self, record):
        if record.name != runtime.logging.SDK_LOG_PREFIX:
            self._logs.append(
                {"logger": record.name, "level": record.levelname, "message": self.format(record)}
            )

    def reply(self, result, **fields):
        if result.status == StatusResult.Failure:
            fields["error"] = f"{result.exception.message}\n{result.exception.stack_trace}"
        logs, self._logs = self._logs, []
        print(json.dumps({"logs": logs, **fields}), file=self._replies)


def request(**body):
    return Message(request=Message(**body), properties={"protos": PROTOS, "host": "127.0.0.1"})


def invocation(function_id, parameter, data, metadata):
    return Message(
        invocation_id=str(uuid.uuid4()),
        function_id=function_id,
        input_data=[OneOf(name=parameter, data=OneOf(**data))],
        trigger_metadata={name: OneOf(**value) for name, value in metadata.items()},
        trace_context=Message(trace_parent="", trace_state="", attributes={}),
        retry_context=Message(retry_count=0, max_retry_count=0, exception=None),
    )


async def main():
    channel = Channel()
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[channel])
    app = str(Path.cwd())
    sys.path.insert(0, app)
    runtime.start_threadpool_executor()
    start = Message(capabilities={}, function_app_directory=app)
    started = await runtime.worker_init_request(request(worker_init_request=start))
    indexed = (await runtime.functions_metadata_request(request())).function_metadata_results or []
    channel.reply(started.result, functions={f.name: list(map(json.loads, f.raw_bindings)) for f in indexed})

    ids = {function.name: function.function_id for function in indexed}
    for call in map(json.loads, sys.stdin):
        message = invocation(ids[call["function"]], call["parameter"], call["data"], call["metadata"])
        channel.reply((await runtime.invocation_request(request(invocation_request=message))).result)


if __name__ == "__main__":
    asyncio.run(main())
