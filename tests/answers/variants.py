"""Answers that are a right class or function with one thing changed."""


def variant(base, **changes):
    return type(f"{base.__name__}_with_{'_'.join(changes)}", (base,), changes)


def version(function, **settings):
    def answer(*arguments):
        return function(*arguments, **settings)

    answer.__name__ = f"{function.__name__} with {settings}"
    return answer
