"""Tells URLs from paths, and keeps the secrets in them out of files and messages."""

import re

from r2d2.errors import InputError

# A name with a password or, as HTTP services take one, a token in the name's place.
_LOGIN = re.compile(r"(?<=://)[^/@\s:]*:[^@\s]+@|(?:(?<=http://)|(?<=https://))[^/@\s]+@")
_VARIABLE = re.compile(r":?\$\{\w+\}")


def is_url(place: object) -> bool:
    return isinstance(place, str) and bool(re.match(r"[\w+:-]+://", place))


def has_login(written: str) -> bool:
    """Whether a URL in this text spells one out. A variable's value is never stored."""
    return bool(_LOGIN.search(_VARIABLE.sub("", written).replace("://@", "://")))


def checked_url(url: str) -> str:
    written = getattr(url, "written", url)
    if has_login(written) or re.search(r"[?&][\w-]+=[^&]", _VARIABLE.sub("", written)):
        raise InputError(
            "this URL holds a password or a query, which the run's files would keep. Give keys in "
            "the storage library's own variables, such as AWS_SECRET_ACCESS_KEY, or as ${NAME}"
        )
    return url.rstrip("/") if url.endswith("/") else url


def without_logins(text: str) -> str:
    return re.sub(r"(://[^\s?]*)\?\S*", r"\1", _LOGIN.sub("", text))
