"""Use cases: each makes a change, and applies it to the pending sends."""
