"""One writer per thread, by locks that are freed when their process dies.

Each thread has two locks, and a writer holds both. Others who only want to know try the second, so
that looking never makes a real claim fail.
"""

import contextlib
import hashlib
import os
import sys
import threading
from collections.abc import Iterator

from stepgraph.errors import RecordError, ThreadBusyError

if sys.platform == "win32":
    import msvcrt

    def _lock(file: int, offset: int, wait: bool = False) -> None:
        os.lseek(file, offset, os.SEEK_SET)
        msvcrt.locking(file, msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)

    def _unlock(file: int, offset: int) -> None:
        os.lseek(file, offset, os.SEEK_SET)
        msvcrt.locking(file, msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _lock(file: int, offset: int, wait: bool = False) -> None:
        fcntl.lockf(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB), 1, offset)

    def _unlock(file: int, offset: int) -> None:
        fcntl.lockf(file, fcntl.LOCK_UN, 1, offset)


class Claims:
    """The claims of this process. By itself it suits a database that no other process can see."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """A forked child inherits none of its parent's locks."""
        self._guard: contextlib.AbstractContextManager[object] = threading.Lock()
        self._held: set[str] = set()
        self._lenders: dict[str, int] = {}
        self._borrowed: set[str] = set()

    @contextlib.contextmanager
    def lend(self, thread: str) -> Iterator[None]:
        """Holds a claim across several calls, each of which takes and releases it as usual.

        Only calls that the caller makes itself can take it, and one at a time.
        """
        self.take(thread)
        self._lenders[thread] = threading.get_ident()
        try:
            yield
        finally:
            del self._lenders[thread]
            self._borrowed.discard(thread)
            self.release(thread)

    def take(self, thread: str) -> None:
        with self._guard:
            if self._lenders.get(thread) == threading.get_ident() and thread not in self._borrowed:
                self._borrowed.add(thread)
                return
            if thread in self._held or not self._acquire(thread):
                raise ThreadBusyError(
                    f"Thread {thread!r} is busy with another run. Wait for it to end or pause."
                )
            self._held.add(thread)

    def release(self, thread: str) -> None:
        with self._guard:
            if thread in self._lenders:
                self._borrowed.discard(thread)
            elif thread in self._held:
                self._held.remove(thread)
                self._free(thread)

    def is_held(self, thread: str) -> bool:
        with self._guard:
            return thread in self._held or self._is_held_elsewhere(thread)

    def _acquire(self, thread: str) -> bool:
        return True

    def _free(self, thread: str) -> None:
        pass

    def _is_held_elsewhere(self, thread: str) -> bool:
        return False


class FileClaims(Claims):
    """Claims as locks on a file beside the database.

    POSIX drops all of a process's locks on a file when any descriptor of it closes, so there is one
    descriptor, open for as long as a claim is held.
    """

    def __init__(self, path: str) -> None:
        super().__init__()
        self._path = f"{path}-claims"
        self._file: int | None = None

    def _acquire(self, thread: str) -> bool:
        if not self._try(lock_number(thread)):
            self._tidy()
            return False
        _lock(self._open(), lock_number(thread) + 1, wait=True)
        return True

    def _free(self, thread: str) -> None:
        _unlock(self._open(), lock_number(thread) + 1)
        _unlock(self._open(), lock_number(thread))
        self._tidy()

    def _is_held_elsewhere(self, thread: str) -> bool:
        if is_free := self._try(lock_number(thread) + 1):
            _unlock(self._open(), lock_number(thread) + 1)
        self._tidy()
        return not is_free

    def _open(self) -> int:
        if self._file is None:
            try:
                self._file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
            except OSError as error:
                raise RecordError(f"Cannot open {self._path}: {error.strerror}.") from error
        return self._file

    def _try(self, offset: int) -> bool:
        try:
            _lock(self._open(), offset)
        except BlockingIOError, PermissionError:
            return False
        return True

    def _tidy(self) -> None:
        if self._file is not None and not self._held:
            os.close(self._file)
            self._file = None


def lock_number(name: str) -> int:
    """The first of a name's two locks."""
    data = name.encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=7).digest()) * 2


_by_path: dict[str, Claims] = {}


def claims_for(path: str) -> Claims:
    if not path:
        return Claims()
    path = os.path.realpath(path)
    return _by_path.setdefault(path, FileClaims(path))


def _forget_all() -> None:
    for claims in _by_path.values():
        claims.forget()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_all)
