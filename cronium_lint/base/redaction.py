"""Redaction, which keeps credentials out of everything that cronium prints or stores."""

import re
from urllib.parse import unquote, urlsplit

_HIDDEN = "***"
_CREDENTIAL_PATTERNS = r"""(?x)
      (?<=://)[^/\s]+(?=@)                       # a URL's user and password
    | (?<=password=)[^&\s]+
    | \b(?:gh[pousr]|github_pat)_[\w.\-]{16,}    # installation tokens contain dots
    | \beyJ[\w\-]+\.[\w\-]+\.[\w\-]+             # a JWT
"""
_SHORTEST_SECRET = 6  # hiding anything shorter would garble ordinary words

# Replaced rather than changed, so that other threads can read it without a lock.
_secrets: frozenset[str] = frozenset()


def keep_secret(value: str) -> str:
    """Have `value` redacted from now on, and return it."""
    global _secrets
    if len(value) >= _SHORTEST_SECRET:
        _secrets |= {value}
    return value


def keep_password_secret(url: str) -> str:
    """Have the password in `url` redacted, even where it appears alone, and return the URL."""
    try:
        password = urlsplit(url).password or ""
    except ValueError:
        return keep_secret(url)
    keep_secret(password)
    keep_secret(unquote(password))
    return url


def redact(text: str) -> str:
    """Return `text` with the known secrets hidden, and anything else that looks like a credential."""
    # The longest go first, since one secret may contain another.
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, _HIDDEN)
    return re.sub(_CREDENTIAL_PATTERNS, _HIDDEN, text)
