"""Scripts for those who work on deepflash-ij. Run them from the repository's root, with `python -m`."""
