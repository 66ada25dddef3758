"""What an operator needs around a running portal: checks, key rotation, backups and metrics."""
