import asyncio
import gc

if __name__ == "__main__":
    gc.disable()  # collecting while pydantic-ai loads frees nothing, and takes a third of the start
    from cockpit_server.host.agents.builtin.program.server import serve

    gc.freeze()
    gc.set_threshold(50_000)  # a provider's SDK is still to be loaded
    gc.enable()
    asyncio.run(serve())
    gc.freeze()  # a last collection would only delay the end
