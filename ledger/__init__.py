"""The record: events, the plan, signed logs and their verification."""
