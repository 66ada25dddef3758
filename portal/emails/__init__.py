"""The portal's own e-mail: immutable messages, their delivery attempts, and the log of both."""
