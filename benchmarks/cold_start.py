"""From a new process to the first event on the queue, in the environment that the app is deployed with."""

from collections.abc import Iterator
from statistics import median

from benchmarks.stage import Result, measure, served, stage
from tests.harness import ROOT, Azurite, tool

ROUNDS = 21
# Neither process is timed while its interpreter shuts down.
STOP = "\nimport os; os._exit(0)"
IMPORTS_ALONE = "import azure.functions, azure.identity, azure.storage.queue"
# Azurite takes a key, so the token that the deployed app would fetch for its queue is fetched here.
FIRST_EVENT = """
import sys
sys.path.insert(0, sys.argv[1])
import azure.functions as func
import function_app
from functions import hosted

intake = next(each for each in function_app.app.get_functions() if each.get_function_name() == "intake")
hosted._connection.credential.get_token("https://storage.azure.com/.default")
intake.get_user_function()(
    func.EventGridEvent(
        id="1", data={}, topic="", event_time=None, data_version="2",
        event_type="Microsoft.Resources.ResourceWriteSuccess", subject=sys.argv[2],
    )
)
"""


def first_event() -> Iterator[Result]:
    ours, floor = [], []
    config = (ROOT / "examples" / "moorings.yaml").read_text()
    with stage() as world, served(world, config) as env, Azurite() as azurite:
        queue = azurite.queues.create_queue("moorings-work")
        env |= {"AzureWebJobsStorage": azurite.connection_string}
        vm = world.vm("web-1")
        for _ in range(ROUNDS):
            floor.append(
                measure([tool("worker-python"), "-c", IMPORTS_ALONE + STOP], env, world.folder).seconds
            )
            ours.append(
                measure(
                    [tool("worker-python"), "-c", FIRST_EVENT + STOP, ROOT, vm], env, world.folder
                ).seconds
            )
        assert queue.get_queue_properties().approximate_message_count == ROUNDS
    ratio = median(ours) / median(floor)
    yield Result(
        "at most 1.5x the three imports",
        f"{median(ours):.2f} s against {median(floor):.2f} s, {ratio:.2f}x",
        ratio <= 1.5,
    )
