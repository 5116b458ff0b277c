"""`run --on`: each start as a job of a scheduler, from its submission to the return of its evidence."""
