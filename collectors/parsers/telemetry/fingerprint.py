"""What copies of one GPU file share: the SHA-256 of each sample's time, labels and counters as a JSON array."""

import hashlib
import json

from collectors.parsers.telemetry.gpu_samples import GpuSample, GpuSamples


class Fingerprint:
    def __init__(self) -> None:
        self._digest = hashlib.sha256()

    def add(self, sample: GpuSample) -> None:
        self._digest.update(json.dumps([str(sample.time), sample.labels, sample.counters]).encode())

    def add_many(self, samples: GpuSamples) -> None:
        """The same text, laid together from columns of its pieces."""
        keys = [f'{", " if at else ""}"{field}": ' for at, field in enumerate(samples.counters)]
        row = ['["', "None", "", *(piece for key in keys for piece in (key, "")), "}]"]
        pieces, width = row * len(samples.lines), len(row)
        if samples.times:
            pieces[1::width] = samples.spelled_times
        labels = {each: f'", {json.dumps(each.by_field)}, {{' for each in samples.places}
        pieces[2::width] = map(labels.__getitem__, samples.labels)
        for at, column in enumerate(samples.counters.values()):
            pieces[4 + 2 * at :: width] = column.spelled
        self._digest.update("".join(pieces).encode())

    def hexdigest(self) -> str:
        return self._digest.hexdigest()
