"""An error in one line."""

from traceback import extract_tb

from rlnotes_zoo.user_code import is_users_file

_ADDED_BY_GYMNASIUM = " was raised from the environment creator"


def in_words(error: BaseException) -> str:
    """One that comes from a user's own code also gets its type and its place."""
    if _ADDED_BY_GYMNASIUM in str(error) and error.__context__:
        error = error.__context__
    words = error.format_message() if hasattr(error, "format_message") else str(error)
    frames = [each for each in extract_tb(error.__traceback__) if each.line and is_users_file(each.filename)]
    if frames:
        words = f"{frames[-1].filename}, line {frames[-1].lineno}: {type(error).__name__}: {words}"
    return " ".join(words.split()) or type(error).__name__
