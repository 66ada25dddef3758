"""The smallest files that a browser takes for a voice note and a PDF."""

import struct

PDF = b"%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF\n"
_SILENT_20_MS = b"\xf8\xff\xfe"


def voice_note(seconds=2):
    """Silence, as Opus in Ogg."""
    head = b"OpusHead" + struct.pack("<BBHIhB", 1, 1, 0, 48_000, 0, 0)
    pages = [(2, 0, [head]), (0, 0, [b"OpusTags" + bytes(8)])]
    pages += [(4 * (n == seconds), 48_000 * n, [_SILENT_20_MS] * 50) for n in range(1, seconds + 1)]
    return b"".join(_page(number, *page) for number, page in enumerate(pages))


def _page(number, flags, samples, packets):
    start = b"OggS" + struct.pack("<BBqII", 0, flags, samples, 1, number)
    rest = bytes([len(packets), *map(len, packets)]) + b"".join(packets)
    checksum = 0
    for byte in start + bytes(4) + rest:
        checksum ^= byte << 24
        for _bit in range(8):
            checksum = (checksum << 1 ^ 0x04C11DB7 * (checksum >> 31)) & 0xFFFFFFFF
    return start + struct.pack("<I", checksum) + rest
