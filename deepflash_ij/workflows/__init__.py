"""One function per command, joining the packages below."""
