"""A caproto server on a free loopback port, on a thread of its own. It opens no UDP socket, so nothing is broadcast."""

import asyncio
import socket
import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any, Protocol

import caproto
from caproto.asyncio.server import Context

_LOOPBACK = "127.0.0.1"
_TICK_S = 0.02


class Records(Protocol):
    """The state behind the channels."""

    values: dict[str, Any]

    def catch_up(self) -> None: ...

    def will_read(self, name: str) -> None: ...

    def write(self, name: str, value: Any) -> None: ...

    def is_complete(self, name: str) -> bool:
        """Has the action of the last write to `name` ended?"""


class ChannelServer:
    def __init__(self, records: Records, menus: Mapping[str, tuple[str, ...]], prefix: str) -> None:
        self._records = records
        self._channels = {name: self._channel(name, value, menus.get(name)) for name, value in records.values.items()}
        self._database = {prefix + name: channel for name, channel in self._channels.items()}
        self._published = dict(records.values)
        self._socket = socket.create_server((_LOOPBACK, 0))
        self.address = f"{_LOOPBACK}:{self._socket.getsockname()[1]}"
        self._loop = asyncio.new_event_loop()
        self._changed = asyncio.Condition()
        self._closing = asyncio.Event()

    def start(self, lock: AbstractContextManager[Any], *, in_real_time: bool) -> None:
        """On a virtual clock the state may move only when a client asks, since that client then stands still."""
        self._lock = lock
        self._thread = threading.Thread(target=self._run, args=[_TICK_S if in_real_time else None], daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def _run(self, tick_s: float | None) -> None:
        with self._socket, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(tick_s))

    async def _serve(self, tick_s: float | None) -> None:
        context = Context(self._database, [_LOOPBACK])
        context.port = self._socket.getsockname()[1]
        await context.server_accept_loop(self._socket)
        context.server_tasks.create(context.subscription_queue_loop())
        while not self._closing.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), tick_s)
            await self._update()
        for circuit in context.circuits:
            circuit.client.close()

    async def _update(self, *actions: Any) -> None:
        with self._lock:
            self._records.catch_up()
            for action in actions:
                action()
            changed = {name: new for name, new in self._records.values.items() if new is not self._published[name]}
        self._published |= changed
        for name, value in changed.items():
            await self._channels[name].write(value, verify_value=False)
        if changed:
            async with self._changed:
                self._changed.notify_all()

    def _channel(self, name: str, value: Any, menu: tuple[str, ...] | None) -> Any:
        kinds = {str: caproto.ChannelString, int: caproto.ChannelInteger, float: caproto.ChannelDouble}
        if menu:
            channel = caproto.ChannelEnum(value=value, enum_strings=menu)
        else:
            channel = kinds.get(type(value), caproto.ChannelShort)(value=value)
        read, write = channel.read, channel.write_from_dbr

        async def read_now(*arguments: Any) -> Any:
            await self._update(lambda: self._records.will_read(name))
            return await read(*arguments)

        async def write_and_complete(*arguments: Any, **options: Any) -> None:
            await write(*arguments, **options)
            written = channel.value
            await self._update(lambda: self._records.write(name, written))
            async with self._changed:
                await self._changed.wait_for(lambda: self._records.is_complete(name))

        channel.read, channel.write_from_dbr = read_now, write_and_complete
        return channel
