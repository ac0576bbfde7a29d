"""Tells URLs from paths, and keeps the secrets in them out of files and messages."""

import re

from r2d2.system.errors import InputError

_LOGIN = re.compile(r"(?<=://)[^/@\s:]*:[^@\s]+@")


def is_url(place: object) -> bool:
    return isinstance(place, str) and bool(re.match(r"[\w+:-]+://", place))


def checked_url(url: str) -> str:
    if _LOGIN.search(url) or re.search(r"[?&][\w-]+=", url):
        raise InputError(
            "this URL holds a password or a query, which the run's files would keep. Give keys in "
            "the storage library's own variables, such as AWS_SECRET_ACCESS_KEY"
        )
    return url.rstrip("/")


def without_logins(text: str) -> str:
    return _LOGIN.sub("", text)
