from jaxfourier.core.watching import watching


def watched(function, *arguments, **options):
    """The result of a run on the host, and its state after each phase."""
    states = []
    with watching() as watch:
        watch.on_step = states.append
        return function(*arguments, **options), states
