"""`cockpit demo` runs the real app, server and built-in agent on a scripted model, in temporary folders.

`sandbox`  the home, the repository and an environment that holds nothing of the user's
`model`    what the agents say and do, served as a model would serve it
`app`      the tour, and the app with the tour's guide on top
"""

import asyncio
import os
import signal

from cockpit_cli import serve
from cockpit_cli.demo.app import DemoApp
from cockpit_cli.demo.model import scripted_model
from cockpit_cli.demo.sandbox import sandbox
from cockpit_cli.hangup import signal_when_terminal_closes
from cockpit_server.protocol.client import Client
from cockpit_server.protocol.home import Home
from cockpit_server.protocol.operation import Role

_FAREWELL = """\
The demo is over, and its folders are gone.

  cockpit          opens the real thing, in the folder that you are in
  cockpit agents   shows which agents it finds on this machine"""


async def run_demo() -> int:
    async with scripted_model() as model_url:
        with sandbox(model_url) as repository:
            async with Client(Home.from_environment(), Role.APP) as client:
                starter = serve.InProcessStarter(client)
                app = DemoApp(client, starter, repository, os.environ)
                for number in (signal.SIGHUP, signal.SIGTERM):  # a closed terminal must leave nothing behind either
                    asyncio.get_running_loop().add_signal_handler(number, app.exit)
                signal_when_terminal_closes()
                try:
                    await app.run_async()
                finally:
                    await starter.close()
    print(_FAREWELL)
    return app.return_code or 0
