"""Decodes only the packets that a clip's chosen frames depend on.

Frames are numbered from their packets' timestamps, before anything is decoded. That is right only while each packet
gives one frame, in the order of those timestamps. So every frame that does come out is held to it.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from t3a.media.packet_headers import Coding

Mark = TypeVar("Mark")

MAX_BYTES = 32 << 20  # of packets that wait for their group's end. A longer group is cut, and decoded to the cut.
MAX_PACKETS = 2000
OPENING = 2  # packets that are always decoded. If they are the two fields of one frame, that shows.


class IrregularError(Exception):
    """The clip has to be decoded in full. The frames so far were right."""


class _Coded(NamedTuple):
    packet: Any
    coding: Coding
    needed: bool  # whichever frames are chosen


def chosen_frames(
    packets: Iterable[Any], codec: Any, read: Callable[[bytes], Coding], choose: Callable[[float], Mark | None]
) -> Iterator[tuple[Mark, Any]]:
    """`choose` is given each frame's time, in order. The frames for which it returns a mark are yielded with that."""
    expected: deque[tuple[int, Mark | None]] = deque()
    before: Any = None
    top = 0
    if codec.name == "h264":
        codec.thread_count = 1  # on more, it does not mark damaged frames

    def checked(frames: list[Any]) -> Iterator[tuple[Mark, Any]]:
        for frame in frames:
            stamp, mark = expected.popleft() if expected else (None, None)
            # Damage is covered up from the frames that were decoded before it.
            if frame.pts != stamp or frame.is_corrupt or frame.interlaced_frame:
                raise IrregularError
            if mark is not None:
                yield mark, frame

    for group, closed in _groups(_coded(packets, codec, read)):
        marks = {}
        for packet in sorted((one.packet for one in group if not one.packet.is_discard), key=lambda one: one.pts):
            if before is not None and not _follows(before, packet):
                raise IrregularError
            before, unit = packet, packet.time_base
            marks[packet.pts] = choose(float(packet.pts) * unit.numerator / unit.denominator)  # as PyAV rounds it
        top = max(top, *(one.coding.layer for one in group))
        sent, referred_to = [], not closed
        for packet, coding, needed in reversed(group):
            wanted = needed or marks.get(packet.pts) is not None
            if wanted or (referred_to and not (coding.unreferenced and coding.layer == top)):
                sent.append(packet)
                referred_to = True
        expected.extend(sorted((one.pts, marks[one.pts]) for one in sent if not one.is_discard))
        for packet in reversed(sent):
            yield from checked(packet.decode())
    yield from checked(codec.decode(None))
    if expected:
        raise IrregularError


def _follows(before: Any, packet: Any) -> bool:
    """Without an index, a container passes over damage in silence. So a gap counts, where frames depend on others."""
    if before.duration and packet.pts - before.pts > 1.9 * before.duration:
        return packet.stream.codec_context.name == "mjpeg" or "mp4" in packet.stream.container.format.name
    return packet.pts > before.pts


def _coded(packets: Iterable[Any], codec: Any, read: Callable[[bytes], Coding]) -> Iterator[_Coded]:
    settings, latest, reordered = b"", None, False
    for count, packet in enumerate(packet for packet in packets if packet.size):
        coding = read(bytes(packet))
        if packet.pts is None or packet.is_corrupt or not (count or coding.fresh):
            raise IrregularError
        # Where frames are stored out of order, as in AVI, timestamps that only ever rise are not theirs.
        reordered, latest = reordered or (latest is not None and packet.pts < latest), packet.pts
        doubtful = count < OPENING or not coding.plain or (codec.has_b_frames and not reordered)
        news = coding.settings not in (b"", settings) or _has_new_header(packet)
        settings = coding.settings or settings
        yield _Coded(packet, coding, doubtful or news)


def _has_new_header(packet: Any) -> bool:
    return hasattr(packet, "has_sidedata") and packet.has_sidedata("new_extradata")  # which older PyAVs do not tell


def _groups(packets: Iterable[_Coded]) -> Iterator[tuple[list[_Coded], bool]]:
    """Yield runs of packets that are shown before all later ones, and whether those can do without the run."""
    group: list[_Coded] = []
    size = latest = 0
    for one in packets:
        full = (size >= MAX_BYTES or len(group) >= MAX_PACKETS) and one.packet.pts > latest
        if group and (one.coding.fresh or full):
            yield group, one.coding.fresh
            group, size = [], 0
        latest = max(latest, one.packet.pts) if group else one.packet.pts
        size += one.packet.size
        group.append(one)
        if len(group) > 2 * MAX_PACKETS:
            raise IrregularError
    if group:
        yield group, True
