"""The library's messages, with remedies that a command-line user can follow."""

import re

_REWORDED = (
    (r"pass groups that put copies together", "keep copies together with --groups or --group-by-folder"),
    (r"use certificate=None", "use --certificate none"),
    (r"raise n_draws", "raise --draws"),
    (r", or n_basis is too small", ""),
    (r", above tol=\S+\. ", ", short of its goal. "),
    (r"; raise max_iter or lower C", ""),
    (r" \(\w+=\w* in Python\)| \(delimiter=\)|, or \w+= in Python", ""),
)


def for_terminal(text: str) -> str:
    """The text on one line, in the words of the command line."""
    text = " ".join(line.strip() for line in text.splitlines())
    for pattern, replacement in _REWORDED:
        text = re.sub(pattern, replacement, text)
    # A terminal would obey control characters in the name of a file or a column.
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)
