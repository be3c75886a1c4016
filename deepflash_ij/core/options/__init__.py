"""One frozen, validated class of options per workflow: the only place where a default lives.

A field's docstring is its help text on the command line.
"""
