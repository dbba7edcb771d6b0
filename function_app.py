"""The entry point that the Functions host indexes."""

import gc
import os

# Two costs of a cold start that buy nothing: Pydantic's search of every package for plugins, and
# collecting garbage during imports, whose objects live as long as the process.
os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
gc.disable()
try:
    import azure.functions as func

    from functions import intake, queues, timers
finally:
    gc.freeze()
    gc.enable()

app = func.FunctionApp()
for module in (intake, queues, timers):
    app.register_functions(module.blueprint)
