"""Tells URLs from paths, and keeps the secrets in them out of files and messages."""

import re

from r2d2.system.errors import InputError

# A name with a password or, as HTTP services take one, a token in the name's place.
_LOGIN = re.compile(r"(?<=://)[^/@\s:]*:[^@\s]+@|(?:(?<=http://)|(?<=https://))[^/@\s]+@")


def is_url(place: object) -> bool:
    return isinstance(place, str) and bool(re.match(r"[\w+:-]+://", place))


def checked_url(url: str) -> str:
    stored = re.sub(r":?\$\{\w+\}", "", getattr(url, "written", url))  # A variable is not.
    if _LOGIN.search(stored.replace("://@", "://")) or re.search(r"[?&][\w-]+=[^&]", stored):
        raise InputError(
            "this URL holds a password or a query, which the run's files would keep. Give keys in "
            "the storage library's own variables, such as AWS_SECRET_ACCESS_KEY, or as ${NAME}"
        )
    return url.rstrip("/") if url.endswith("/") else url


def without_logins(text: str) -> str:
    return re.sub(r"(://[^\s?]*)\?\S*", r"\1", _LOGIN.sub("", text))
