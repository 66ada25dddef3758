"""The files of conversations: what customers send, and what staff attach."""
