"""An event, and what each kind of event says."""
