"""Timers only queue their work, so that it is retried like any other."""

import azure.functions as func

from functions import hosted

blueprint = func.Blueprint()


@blueprint.timer_trigger(arg_name="timer", schedule="0 */5 * * * *")
def sweep(timer: func.TimerRequest) -> None:
    hosted.sweep()


@blueprint.timer_trigger(arg_name="timer", schedule="30 * * * * *", use_monitor=False)
def poll_nodes(timer: func.TimerRequest) -> None:
    hosted.poll_nodes()
