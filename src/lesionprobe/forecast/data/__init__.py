"""From the files of three visits to registered crops and their latents."""
