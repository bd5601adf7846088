"""The errors that dharm raises on purpose. The command line prints them without a traceback."""


class DharmError(Exception):
    """A job could not finish, through no mistake of its user. The command line exits 1."""


class InputError(DharmError, ValueError):
    """A wrong option, or input that is missing, damaged or ambiguous. The command line exits 2."""


class NoSuchFile(InputError):
    """A path or a pattern matches nothing."""


class NoDocuments(InputError):
    """The input is whole, but holds no record."""


class Overtaken(DharmError):
    """Another run changed a store first, and this one has left it as that run did."""


class DivergenceError(DharmError):
    """Training ran away. No model is written."""
