"""Models and rules of documents whose formats others have published."""
