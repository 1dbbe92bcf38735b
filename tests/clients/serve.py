"""Usage: serve.py REFMQ_BINARY

stomp.py sends, transacts, acknowledges and resumes a durable subscription on `refmq serve`, across
a kill and a clean restart, in each version of STOMP.
"""

import re
import signal
import subprocess
import sys
import tempfile
from typing import Any

import stomp

from client import Client, Frame, bodies, is_flagged

QUEUE, TOPIC = "/queue/orders", "/topic/news"
DURABLE = {"activemq.subscriptionName": "reader"}


class Broker:
    """A `refmq serve` process on a free port."""

    def __init__(self, data: str) -> None:
        command = [sys.argv[1], "serve", "--data", data, "--stomp", "127.0.0.1:0"]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert self.process.stderr
        ports = (re.search(r"stomp://127.0.0.1:(\d+)", line) for line in self.process.stderr)
        self.port = int(next(filter(None, ports))[1])

    def stop(self, how: signal.Signals) -> int:
        self.process.send_signal(how)
        return self.process.wait()


def subscribe(client: Client, destination: str, headers: dict[str, str]) -> None:
    client.must("subscribe", destination, id="s", ack="client-individual", headers=headers)


def ack(client: Client, message: Frame, **headers: str) -> None:
    names = {
        stomp.Connection10: ["message-id"],
        stomp.Connection11: ["message-id", "subscription"],
        stomp.Connection12: ["ack"],
    }[type(client.stomp)]
    client.must("ack", *(message.headers[name] for name in names), **headers)


def before_the_kill(port: int, kind: Any) -> None:
    reader = Client(port, "reader", kind)
    subscribe(reader, TOPIC, DURABLE)
    reader.close()

    client = Client(port, kind=kind)
    client.must("send", TOPIC, "missed", persistent="true")
    for outcome, texts in [("abort", "x"), ("commit", "abc"), (None, "y")]:
        client.must("begin", "t")
        for text in texts:
            client.must("send", QUEUE, text, persistent="true", transaction="t")
        if outcome:
            client.must(outcome, "t")

    worker = Client(port, kind=kind)
    subscribe(worker, QUEUE, {})
    messages = worker.take(3)
    assert bodies(messages) == ["a", "b", "c"]
    ack(worker, messages[0])
    worker.must("begin", "t")
    ack(worker, messages[2], transaction="t")
    worker.must("commit", "t")


def after_a_restart(port: int, kind: Any) -> list[tuple[str, bool]]:
    """Consumes all that is left, up to a last message behind it, with each one's flag."""
    left = []
    for destination, headers in [(QUEUE, {}), (TOPIC, DURABLE)]:
        client = Client(port, "reader", kind)
        subscribe(client, destination, headers)
        client.must("send", destination, "last", persistent="true")
        while True:
            [message] = client.take(1)
            ack(client, message)
            if message.body == "last":
                break
            left.append((message.body, is_flagged(message)))
        client.close()
    return left


def main() -> None:
    for kind in (stomp.Connection10, stomp.Connection11, stomp.Connection12):
        with tempfile.TemporaryDirectory() as data:
            broker = Broker(data)
            try:
                before_the_kill(broker.port, kind)
                broker.stop(signal.SIGKILL)
                broker = Broker(data)
                assert after_a_restart(broker.port, kind) == [("b", True), ("missed", False)]
                assert broker.stop(signal.SIGTERM) == 0
                broker = Broker(data)
                assert after_a_restart(broker.port, kind) == []
            finally:
                broker.stop(signal.SIGKILL)
        print(f"stomp.py, {kind.__name__}: ok")


if __name__ == "__main__":
    main()
