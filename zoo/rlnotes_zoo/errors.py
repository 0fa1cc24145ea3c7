"""An error in one line."""


def in_words(error: Exception) -> str:
    words = error.format_message() if hasattr(error, "format_message") else str(error)
    words = words.partition(" was raised from the environment creator")[0]  # gym.make adds this.
    return " ".join(words.split()) or type(error).__name__
