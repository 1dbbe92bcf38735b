"""Usage: confirm.py BROKER PORT RULE...

Reproduces, with stomp.py, each violation that `refmq conform` reports for a real broker.
Each function returns whether the broker breaks its rule.
"""

import sys
from collections.abc import Callable

from client import Client, bodies, is_flagged, unique

BROKER, PORT = sys.argv[1], int(sys.argv[2])


def filled(*texts: str, **headers: str) -> str:
    """A new queue that holds these messages."""
    destination, producer = unique("queue"), Client(PORT)
    for text in texts:
        producer.must("send", destination, text, **headers)
    producer.close()
    return destination


def consumer(destination: str, ack: str) -> Client:
    client = Client(PORT)
    client.must("subscribe", destination, "s", ack)
    return client


def left_on(destination: str) -> list[str]:
    client = consumer(destination, "auto")
    messages = client.rest()
    client.close()
    return bodies(messages)


def message_follows_unsubscribe() -> bool:
    """UNSUBSCRIBE: once the subscription is removed, no more of its messages are received."""
    for _ in range(30):
        destination, producer = unique("queue"), Client(PORT)
        client = consumer(destination, "client-individual")
        for _ in range(300):
            producer.stomp.send(destination, "m")
        receipt = client.ask("unsubscribe", "s")
        while client.listen(0.3):
            pass
        after = client.frames[client.frames.index(receipt) :]
        if any(frame.cmd == "MESSAGE" for frame in after):
            return True
    return False


def transaction_tears() -> bool:
    """BEGIN: what a transaction sends and acknowledges is processed atomically."""
    source, sink = filled("in", persistent="true"), unique("queue")
    client = consumer(source, "client")
    client.must("begin", "t")
    client.must("ack", client.take(1)[0].headers["ack"], transaction="t")
    client.stomp.send(sink, "out", transaction="t", persistent="true")
    client.must("unsubscribe", "s")
    client.must("commit", "t")
    client.close()
    return (left_on(source), left_on(sink)) == (["in"], ["out"])


def nack_in_transaction_is_refused() -> bool:
    """NACK: it takes the same headers as ACK, `transaction` among them."""
    client = consumer(filled("a"), "client-individual")
    client.must("begin", "t")
    answer = client.ask("nack", client.take(1)[0].headers["ack"], transaction="t")
    return bool(answer.cmd == "ERROR")


def nack_covers_one() -> bool:
    """NACK: in client mode it applies to all earlier messages that are not settled."""
    destination = filled("a", "b")
    client = consumer(destination, "client")
    client.must("nack", client.take(2)[1].headers["ack"])
    # Only a message that the NACK left with this subscription can still be acknowledged.
    answer = client.ask("ack", client.frames[1].headers["ack"])
    return bool(answer.cmd == "RECEIPT")


def durable_redelivery_is_unflagged() -> bool:
    """JMS 3.4.7: a provider sets JMSRedelivered whenever it delivers a message again."""
    topic = unique("topic")
    durable = {"activemq.subscriptionName": "d"}
    flags = []
    for first in (True, False):
        client = Client(PORT, client_id=topic)
        client.must("subscribe", topic, "s", "client-individual", durable)
        if first:
            client.must("send", topic, "a", persistent="true")
        flags.append(is_flagged(client.take(1)[0]))
        client.close()
    return flags == [False, False]


def undefined_escape_is_accepted() -> bool:
    """Value Encoding: an undefined escape is a fatal protocol error."""
    client = Client(PORT)
    # No client library writes such a frame by itself.
    frame = f"SEND\ndestination:{unique('queue')}\nreceipt:raw\nn:a\\tb\n\n\0"
    client.stomp.transport.send(frame.encode())
    return client.listen(10) and client.frames[0].cmd == "RECEIPT"


def connection_outlives_error() -> bool:
    """ERROR: the server must close the connection just after sending it."""
    client = Client(PORT)
    error = client.ask("commit", "never-begun")
    return (error.cmd, client.ask("begin", "t").cmd) == ("ERROR", "RECEIPT")


def ack_takes_other_subscription() -> bool:
    """SUBSCRIBE ack header: an ACK covers the earlier messages of its own subscription."""
    first, second = filled("a"), filled("b")
    client = consumer(first, "client")
    client.take(1)
    client.must("subscribe", second, "other", "client")
    client.must("ack", client.take(1)[0].headers["ack"])
    client.close()
    return left_on(first) == []


def receipt_follows_error() -> bool:
    """RECEIPT: it is sent once a frame has been processed successfully."""
    destination = unique("queue")
    client = consumer(destination, "auto")
    client.ask("subscribe", destination, "s")
    client.listen(10)
    return [frame.cmd for frame in client.frames] == ["RECEIPT", "ERROR", "RECEIPT"]


def unknown_selector_matches() -> bool:
    """JMS 3.8.1: a comparison with an absent property is unknown, and selects nothing."""
    topic, client = unique("topic"), Client(PORT)
    client.must("subscribe", topic, "s", "auto", {"selector": "'red' <> colour"})
    client.must("send", topic, "no colour")
    return bodies(client.rest()) == ["no colour"]


def durable_takes_two_consumers() -> bool:
    """JMS 8.3.3: an unshared durable subscription has one active consumer at a time."""
    topic = unique("topic")
    durable = {"durable": "true", "auto-delete": "false", "x-expires": "60000"}
    clients = [Client(PORT), Client(PORT)]
    answers = [client.ask("subscribe", topic, "d", "auto", dict(durable)) for client in clients]
    for text in "ab":
        clients[0].must("send", topic, text)
    shares = [len(client.rest()) for client in clients]
    return [answer.cmd for answer in answers] == ["RECEIPT", "RECEIPT"] and shares == [1, 1]


CHECKS: dict[str, Callable[[], bool]] = {
    "consumer.close-stops": message_follows_unsubscribe,
    "tx.atomic-after-close": transaction_tears,
    "nack.in-transaction": nack_in_transaction_is_refused,
    "nack.cumulative": nack_covers_one,
    "redelivery.durable-flag": durable_redelivery_is_unflagged,
    "stomp.undefined-escape": undefined_escape_is_accepted,
    "stomp.error-closes": connection_outlives_error,
    "ack.own-subscription": ack_takes_other_subscription,
    "stomp.error-or-receipt": receipt_follows_error,
    "selector.null-logic": unknown_selector_matches,
    "durable.one-consumer": durable_takes_two_consumers,
}


def main() -> int:
    unconfirmed = 0
    for rule in sys.argv[3:]:
        confirmed = CHECKS[rule]()
        unconfirmed += not confirmed
        print(f"{BROKER}, {rule}: {'confirmed' if confirmed else 'NOT confirmed'} by stomp.py")
    return 1 if unconfirmed else 0


if __name__ == "__main__":
    sys.exit(main())
