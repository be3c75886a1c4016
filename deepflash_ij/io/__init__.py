"""Images, ROI zips, pairing and tables."""
