"""One HTML page in which every value opens its evidence. It is a pure function of events and of the objects' bytes."""
