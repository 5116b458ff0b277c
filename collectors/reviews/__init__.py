"""Reviews: from the file that a reviewer writes to a signed event whose references are fixed to bytes."""

from collectors.reviews.recording import Recorded, record
from collectors.reviews.references import check_support

__all__ = ["Recorded", "check_support", "record"]
