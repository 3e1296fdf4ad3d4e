"""The program that a `Worker` runs: questions on standard input, answers on the same socket.

It imports the solver and nothing of the service, and ends when the service does.
"""

import os
import pickle
import queue
import socket
import struct
import threading
import traceback

LENGTH = struct.Struct("!Q")  # before each pickle. With no pickle, it cancels the last question.


def main() -> None:
    service = socket.socket(fileno=0)
    questions: queue.SimpleQueue[tuple[bytes, threading.Event]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(service, questions), daemon=True).start()
    from solver.search import solve

    while True:
        question, cancelled = questions.get()
        try:
            plan = None  # also the answer to None, which asks only whether we have started
            if (asked := pickle.loads(question)) is not None:
                problem, time_limit, explain = asked
                plan = solve(problem, time_limit, cancelled.is_set, explain)
            answer = pickle.dumps(plan)
        except Exception:
            answer = pickle.dumps(traceback.format_exc())
        try:
            service.sendall(LENGTH.pack(len(answer)) + answer)
        except ConnectionError:  # the service has died
            os._exit(0)


def _listen(
    service: socket.socket, questions: queue.SimpleQueue[tuple[bytes, threading.Event]]
) -> None:
    cancelled, stream = threading.Event(), service.makefile("rb")
    try:
        while head := stream.read(LENGTH.size):
            if size := LENGTH.unpack(head)[0]:
                cancelled = threading.Event()
                questions.put((stream.read(size), cancelled))
            else:
                cancelled.set()
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
