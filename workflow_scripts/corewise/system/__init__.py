"""What the kernel tells of this machine and of a process, and what jobs on one host share."""
