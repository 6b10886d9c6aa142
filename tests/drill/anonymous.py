"""Takes the host's name and its directories out of an export. docs/history-format.md has the layouts."""

import ctypes
import io
import re
import struct

HOST, DIRECTORY = b"shop", b"/srv/shop/"
VERSION, START_SIZE, MAX_BLOCK_SIZE = 5, 24, 64 << 20
COUNTS, MARKS, PIECE = 0, 3, 255
HAS_HOST, SEAL_MAGIC = 8, 0x184D2A50
RECORD = struct.Struct("<8Q")
ZSTD_LEVEL, ZSTD_CHECKSUM = 100, 201

zstd, xxhash = ctypes.CDLL("libzstd.so.1"), ctypes.CDLL("libxxhash.so.0")
zstd.ZSTD_createCCtx.restype, xxhash.XXH3_64bits_withSeed.restype = ctypes.c_void_p, ctypes.c_uint64


def neutral(text):
    """What follows /usr stays, since that is how cgprofd tells a library from the program's own code."""
    if not text.startswith(b"/") or re.match(rb"/(lib|lib64|s?bin)/", text):
        return text
    return text[text.index(b"/usr/"):] if b"/usr/" in text else DIRECTORY + text.rsplit(b"/", 1)[1]


class Copier:
    """Copies a block's content field by field, and lets each text be replaced."""

    def __init__(self, plain):
        self.source, self.size, self.copy = io.BytesIO(plain), len(plain), bytearray()

    def take(self):
        number, shift = 0, 0
        while (byte := self.source.read(1)[0]) & 128:
            number, shift = number | (byte & 127) << shift, shift + 7
        return number | byte << shift

    def put(self, number):
        while number > 127:
            self.copy.append(number & 127 | 128)
            number >>= 7
        self.copy.append(number)

    def numbers(self, count=1):
        """Returns the last."""
        for _ in range(count):
            self.put(number := self.take())
        return number

    def texts(self, count=1, replace=bytes):
        for _ in range(count):
            self.put(len(text := replace(self.source.read(self.take()))))
            self.copy += text

    def counts(self):
        if self.numbers() & HAS_HOST:
            self.texts(replace=lambda _: HOST)

    def marks(self):
        self.texts(self.numbers())
        for _ in range(self.numbers(2)):
            self.numbers(7)
            self.texts(5)
            self.texts(replace=neutral)
            self.texts(3)

    def piece(self):
        while self.source.tell() < self.size:
            size, kind = divmod(self.take(), 4)
            entry = self.source.read(size) if kind else neutral(self.source.read(size))
            self.put(4 * len(entry) + kind)
            self.copy += entry


def rewritten(kind, plain):
    copier = Copier(plain)
    copier.numbers(8)
    if copy_content := {COUNTS: copier.counts, MARKS: copier.marks, PIECE: copier.piece}.get(kind):
        copy_content()
    return bytes(copier.copy) + copier.source.read()


def anonymous(export):
    """It also packs each block as tightly as zstd can."""
    assert struct.unpack_from("<Q", export, START_SIZE - 8) == (VERSION,), "the export is of another version"
    room, context = ctypes.create_string_buffer(MAX_BLOCK_SIZE), ctypes.c_void_p(zstd.ZSTD_createCCtx())
    zstd.ZSTD_CCtx_setParameter(context, ZSTD_LEVEL, 19)
    zstd.ZSTD_CCtx_setParameter(context, ZSTD_CHECKSUM, 1)

    def through(function, data, *first):
        size = function(*first, room, ctypes.c_size_t(len(room)), data, ctypes.c_size_t(len(data)))
        assert size > 0, "a block is damaged"
        return room[:size]

    parts, at = [export[:START_SIZE]], START_SIZE
    while (index := RECORD.unpack_from(export, at))[7]:
        (kind, _, run, *_, size), at = index, at + RECORD.size
        packed = through(zstd.ZSTD_compress2, rewritten(kind, through(zstd.ZSTD_decompress, export[at:at + size])),
                         context)
        if kind == PIECE:
            checksum = xxhash.XXH3_64bits_withSeed(packed, ctypes.c_size_t(len(packed)), ctypes.c_uint64(run))
            packed += struct.pack("<IIQ", SEAL_MAGIC, 8, checksum)
        parts += RECORD.pack(*index[:7], len(packed)), packed
        at += size
    zstd.ZSTD_freeCCtx(context)
    return b"".join([*parts, export[at:]])
