"""Whether each line that a review cites is in the stored file."""

from collectors import text
from ledger.disk.folder import LedgerFolder
from ledger.errors import InputError
from ledger.events.bodies.reviews import ReviewRecorded
from ledger.state.history import History


def rederive(folder: LedgerFolder, history: History) -> tuple[list[str], list[str]]:
    """The references to lines that the stored bytes do not have, and those into bytes that cannot be read."""
    wrong, unsettled = [], []
    for review in history.of(ReviewRecorded):
        needed = dict.fromkeys(review.body.objects(), 0)
        for each in review.body.cited:
            if each.file:
                needed[each.file.object] = max(needed[each.file.object], each.line or 0, each.last_line or 0)
        for ref, line in needed.items():
            if problem := folder.object_problem(ref):
                unsettled.append(f"{review.event.place}: could not be checked: {problem}")
                continue
            with folder.open_object(ref) as stream:
                try:
                    if line and text.line_count(stream) < line:
                        raise InputError(f"it has no line {line}")
                except InputError as error:
                    wrong.append(f"{review.event.place}: it cites {ref}, and {error}")
    return wrong, unsettled
