"""From a candidate's runs to its gate states and verdict. Nothing here does I/O."""
