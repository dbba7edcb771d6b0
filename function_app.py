"""The entry point that the Functions host indexes."""

import azure.functions as func

from functions import intake, queues, timers

app = func.FunctionApp()
for module in (intake, queues, timers):
    app.register_functions(module.blueprint)
