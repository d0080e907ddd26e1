"""The two kinds of case behind docs/limits.md. Each prepares its input and returns the call that is to be measured."""

LIMITS = {}
GROWTHS = {}


def limit(name, error, match):
    """An input just past the limit in the row `name`. The call must raise `error`, with `match` in its message."""

    def register(prepare):
        LIMITS[name] = prepare, error, match
        return prepare

    return register


def growth(name, usual):
    """A job whose `prepare` takes a size. It is measured at `usual`, and at ten times that."""

    def register(prepare):
        GROWTHS[name] = prepare, usual
        return prepare

    return register
