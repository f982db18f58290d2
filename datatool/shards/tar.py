"""Writing one shard: plain USTAR in the WebDataset layout, with nothing of the clock or the machine."""

import json
import tarfile
from typing import IO, Any

from datatool.core.hashing import Hasher, digest

_BLOCK = tarfile.BLOCKSIZE


def sample_key(path: str) -> str:
    """80 bits: among a billion samples, two equal keys are a chance in two million."""
    return digest(path.encode())[:20]


def label_members(task: str, path: str, labels: tuple[Any, ...]) -> dict[str, bytes]:
    """The members that follow a sample's image, by suffix."""
    about = {"path": path, "targets" if task == "regression" else "labels": labels}
    members = {"cls": b"%d" % (labels[0] if labels else -1)} if task == "single" else {}
    return {**members, "json": json.dumps(about, separators=(",", ":")).encode()}


class TarWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._hasher, self.size = file, Hasher(), 0

    def add(self, name: str, data: bytes) -> int:
        """Append a member, and give the offset of its bytes."""
        member = tarfile.TarInfo(name)
        member.size = len(data)
        offset = self.size + _BLOCK
        self._write(b"".join([member.tobuf(tarfile.USTAR_FORMAT), data, bytes(-len(data) % _BLOCK)]))
        return offset

    def finish(self) -> str:
        """End the archive, and give its checksum."""
        self._write(bytes(2 * _BLOCK))
        return self._hasher.hexdigest()

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._hasher.update(data)
        self.size += len(data)
