"""What every layer uses: errors, logs, hashes, the hardware, and loading a user's code."""
