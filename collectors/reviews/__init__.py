"""Reviews: from the file that a reviewer writes to a signed event whose references are fixed to bytes."""
