"""What a running job asks of this process: host functions and the log."""
