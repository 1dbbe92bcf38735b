"""A blocking wrapper around stomp.py, a STOMP client that shares no code with refmq."""

import itertools
import queue
import uuid
from typing import Any

import stomp

PATIENCE_SECONDS = 30.0
QUIET_SECONDS = 2.0

Frame = Any


def unique(kind: str) -> str:
    """A destination that nobody else uses."""
    return f"/{kind}/refmq.stomp-py.{uuid.uuid4().hex}"


class Client(stomp.ConnectionListener):
    """One connection. `stomp` makes requests, and `frames` holds the broker's frames in order."""

    def __init__(
        self, port: int, client_id: str | None = None, kind: Any = stomp.Connection12
    ) -> None:
        self.frames: list[Frame] = []
        self._arrivals: queue.Queue[Frame] = queue.Queue()
        self._receipts = itertools.count()
        self._taken = 0
        host = {} if kind is stomp.Connection10 else {"vhost": "/"}
        self.stomp = kind([("127.0.0.1", port)], **host)
        self.stomp.set_listener("", self)
        headers = {"client-id": client_id} if client_id else {}
        self.stomp.connect("guest", "guest", wait=True, headers=headers)

    def on_message(self, frame: Frame) -> None:
        self._arrivals.put(frame)

    on_receipt = on_error = on_message

    def listen(self, seconds: float) -> bool:
        """Reads one more frame into `frames`, unless none comes in time."""
        try:
            self.frames.append(self._arrivals.get(timeout=seconds))
        except queue.Empty:
            return False
        return True

    def ask(self, request: str, *arguments: Any, **headers: Any) -> Frame:
        """Calls a method of stomp.py with a receipt, and returns the RECEIPT or an ERROR."""
        receipt = f"r{next(self._receipts)}"
        position = len(self.frames)
        getattr(self.stomp, request)(*arguments, receipt=receipt, **headers)
        while True:
            for frame in self.frames[position:]:
                if frame.cmd == "ERROR" or frame.headers.get("receipt-id") == receipt:
                    return frame
            position = len(self.frames)
            assert self.listen(PATIENCE_SECONDS), f"no answer to {request}"

    def must(self, request: str, *arguments: Any, **headers: Any) -> None:
        """As `ask`, for a request that has to succeed."""
        answer = self.ask(request, *arguments, **headers)
        assert answer.cmd == "RECEIPT", answer

    def _untaken(self) -> list[Frame]:
        return [frame for frame in self.frames if frame.cmd == "MESSAGE"][self._taken :]

    def take(self, count: int) -> list[Frame]:
        """The next messages."""
        while len(self._untaken()) < count:
            assert self.listen(PATIENCE_SECONDS), "a message did not come"
        messages = self._untaken()[:count]
        self._taken += count
        return messages

    def rest(self) -> list[Frame]:
        """Every further message, until the broker is quiet."""
        while self.listen(QUIET_SECONDS):
            pass
        return self.take(len(self._untaken()))

    def close(self) -> None:
        """Disconnects, and waits for the broker's receipt."""
        self.must("disconnect")


def bodies(messages: list[Frame]) -> list[str]:
    return [message.body for message in messages]


def is_flagged(message: Frame) -> bool:
    return bool(message.headers.get("redelivered") == "true")
