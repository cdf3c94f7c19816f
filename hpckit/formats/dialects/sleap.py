"""SLEAP's analysis table: a row for each animal that was found in each frame."""

from hpckit.formats.dialects import Dialect
from hpckit.formats.tables.columns import Chunk, is_blank
from hpckit.store import names


class Sleap(Dialect):
    def amended(self, chunk: Chunk) -> Chunk:
        """An instance that the tracker did not place has no track, and must not join one."""
        track = names.find("track", chunk.cells) if "frame_idx" in chunk.cells else None
        if track is None:
            return chunk
        tracks = chunk.cells[track]
        is_untracked = is_blank(tracks) & ~is_blank(chunk.cells["frame_idx"])
        if not is_untracked.any():
            return chunk
        named = tracks.astype(object).mask(is_untracked, "untracked")
        return chunk._replace(cells={**chunk.cells, track: named})
