"""The plain socket of API-1 to API-3, where only the codec knows where a message ends."""

_READ_BYTES = 2**18
_HELLO_KEY = b'"brainNames"'


class PlainStream:
    """Passes bytes on as they come, once the first ones have turned out to be a player's hello."""

    path = ""

    def __init__(self) -> None:
        self.request: memoryview | None = None
        self.outgoing = bytearray()
        self._space = memoryview(bytearray(_READ_BYTES))
        self._hello: bytearray | None = bytearray()

    def space(self) -> memoryview:
        """Return where the next bytes belong."""
        return self._space

    def received(self, count: int) -> None:
        """Take in the `count` bytes just written to `space()`."""
        if self._hello is None:
            self.request = self._space[:count]
            return
        unsearched = max(0, len(self._hello) - len(_HELLO_KEY))
        self._hello += self._space[:count]
        if self._hello.find(_HELLO_KEY, unsearched) >= 0:
            self.request, self._hello = memoryview(self._hello), None

    def reply(self, message: bytes) -> None:
        """Queue the bytes as they are."""
        self.outgoing += message
