"""Reads an MCAP file from its start, without the index that a power loss leaves unwritten.

The libraries give up a whole chunk when its end is missing, and a short bag is a single chunk.
This walks the records itself (https://mcap.dev/spec) and keeps every message that is whole.
"""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import lz4.frame
import zstandard

from lvs_ros.recordings.bags.storage import MAX_EXPANSION, MAX_RECORD_BYTES, Damaged, Stored, Wanted

MAGIC = b"\x89MCAP0\r\n"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK = 2, 3, 4, 5, 6
_RECORD = struct.Struct("<BQ")
_MESSAGE_HEAD = struct.Struct("<H4xq8x")
_CHUNK_HEAD = struct.Struct("<16xQI")


def read_mcap(file: BinaryIO, size: int, wanted: Wanted) -> Iterator[Stored]:
    """The wanted messages of a file of `size` bytes, in the order in which they were written."""
    types: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    try:
        for opcode, body in _unchunked(file, size):
            if opcode == _MESSAGE:
                channel, log_ns = _MESSAGE_HEAD.unpack_from(body)
                if channel in channels:
                    yield *channels[channel], log_ns, body[_MESSAGE_HEAD.size :]
            elif opcode == _SCHEMA:
                types[struct.unpack_from("<H", body)[0]] = _text(body, 2)
            elif opcode == _CHANNEL:
                channel, schema = struct.unpack_from("<HH", body)
                if wanted(topic := _text(body, 4), type_name := types.get(schema, "")):
                    channels[channel] = topic, type_name
    except (struct.error, UnicodeDecodeError, zstandard.ZstdError, RuntimeError) as error:
        raise Damaged(f"is damaged ({error})") from error  # lz4 raises RuntimeError


def _unchunked(file: BinaryIO, size: int) -> Iterator[tuple[int, bytes]]:
    file.seek(len(MAGIC))
    budget, failed = MAX_RECORD_BYTES + MAX_EXPANSION * size, 0
    for opcode, body, whole in _records(file):
        if opcode == _CHUNK and len(body) > _CHUNK_HEAD.size + 16:
            unpacked_size, checksum = _CHUNK_HEAD.unpack_from(body)
            if unpacked_size > MAX_RECORD_BYTES or (budget := budget - unpacked_size) < 0:
                raise Damaged("unpacks past the limit on size")
            data = _unpack(body, unpacked_size)
            if whole and checksum and zlib.crc32(data) != checksum:
                failed += 1
                continue
            for inner_opcode, inner_body, inner_whole in _records(io.BytesIO(data)):
                if not inner_whole:
                    raise Damaged("is cut short")
                yield inner_opcode, inner_body
        elif not whole:
            break
        elif opcode == _FOOTER:
            if failed:
                raise Damaged(f"has a wrong checksum in {failed} of its chunks")
            return
        else:
            yield opcode, body
    raise Damaged("is cut short")


def _records(file: BinaryIO) -> Iterator[tuple[int, bytes, bool]]:
    """Each record's opcode and body, and whether it is whole."""
    while head := file.read(_RECORD.size):
        if len(head) < _RECORD.size or not head[0]:
            yield 0, b"", False
            return
        opcode, length = _RECORD.unpack(head)
        if length > MAX_RECORD_BYTES:
            raise Damaged(f"has a record past the limit of {MAX_RECORD_BYTES >> 20} MiB")
        body = file.read(length)
        yield opcode, body, len(body) == length


def _unpack(chunk: bytes, unpacked_size: int) -> bytes:
    compression = _text(chunk, _CHUNK_HEAD.size)
    data = chunk[_CHUNK_HEAD.size + 4 + len(compression) + 8 :]
    if compression == "zstd":
        return zstandard.ZstdDecompressor().stream_reader(data).read(unpacked_size)
    if compression == "lz4":
        return lz4.frame.LZ4FrameDecompressor().decompress(data, unpacked_size)
    if compression:
        raise Damaged(f"has the unknown compression {compression[:20]!r}")
    return data


def _text(body: bytes, offset: int) -> str:
    (length,) = struct.unpack_from("<I", body, offset)
    return body[offset + 4 : offset + 4 + length].decode()
