"""`galley` as a child process on pipes: started afresh, or forked from a process that has done the imports."""

import asyncio
import multiprocessing
import os
import subprocess
import sys

PRELOADED = [
    "anthropic",
    "pytest",
    "filelock",
    "genai_prices.data",
    "galley.lsp.server",
    __name__,
]


class Process:
    def __init__(self, pid, poll, kill):
        self.pid, self._poll, self._kill = pid, poll, kill
        self.output = asyncio.StreamReader()

    async def connect(self, stdin, stdout):
        loop = asyncio.get_running_loop()
        self._reading, _ = await loop.connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(self.output), stdout
        )
        self._writing, _ = await loop.connect_write_pipe(asyncio.Protocol, stdin)
        return self

    def write(self, data):
        self._writing.write(data)

    def end_input(self):
        self._writing.close()

    async def wait(self):
        async with asyncio.timeout(20):
            while (status := self._poll()) is None:
                await asyncio.sleep(0.005)
        return status

    async def close(self):
        if self._poll() is None:
            self._kill()
            await self.wait()
        self._writing.close()
        self._reading.close()


async def spawn(arguments, folder):
    command = [sys.executable, "-P", "-m", "galley", *arguments]
    if sys.platform == "win32":
        # The event loop of Windows can use only overlapped pipes.
        from asyncio.windows_utils import Popen
    else:
        from subprocess import Popen
    child = Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    return await Process(child.pid, child.poll, child.kill).connect(child.stdin, child.stdout)


async def fork(arguments, folder):
    if sys.platform == "win32":
        return await spawn(arguments, folder)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    (its_input, stdin), (stdout, its_output) = context.Pipe(duplex=False), context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(its_input, its_output, arguments, folder, dict(os.environ)))
    with its_input, its_output, stdin, stdout:
        child.start()
        pipes = os.fdopen(os.dup(stdin.fileno()), "wb", 0), os.fdopen(os.dup(stdout.fileno()), "rb", 0)
    return await Process(child.pid, lambda: child.exitcode, child.kill).connect(*pipes)


def _serve(stdin, stdout, arguments, folder, environment):
    from galley.cli.main import main

    for number, pipe in enumerate((stdin, stdout)):
        os.dup2(pipe.fileno(), number)
        pipe.close()
    sys.stdout = os.fdopen(1, "w", closefd=False)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.exit(main(arguments))
