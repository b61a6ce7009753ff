"""Work in a background thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future


def start_in_background[Result](function: Callable[[], Result]) -> Future[Result]:
    """The thread is a daemon: unlike an executor's, it does not delay the exit after an error."""
    future: Future[Result] = Future()

    def set_result() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=set_result, daemon=True).start()
    return future
