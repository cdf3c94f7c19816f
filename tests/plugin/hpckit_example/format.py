"""A toy format: each line of a file is one trajectory, as JSON."""

import json

from hpckit.formats import Episode, Format


class JsonLines(Format):
    title = "JSON lines"
    suffixes = (".jsonl",)

    def episodes(self, file, options):
        with file.open() as lines:
            for row in map(json.loads, lines):
                time, variables = row.get("time"), row.get("variables", {})
                yield Episode(row["id"], row["values"], row["channels"], time, variables)

    def write(self, path, episodes):
        with path.open("w") as file:
            for episode in episodes:
                print(
                    json.dumps(episode._asdict(), default=lambda array: array.tolist()), file=file
                )
