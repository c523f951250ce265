"""Wrong answers that are a right class with one thing changed."""


def variant(base, **changes):
    return type(f"{base.__name__}_with_{'_'.join(changes)}", (base,), changes)
