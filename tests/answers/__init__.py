"""Other answers to the exercises, right and wrong: one module a lesson, named like its checks.

@right("legal_moves")
def with_a_loop(observation): ...

@wrong("legal_moves", "mask-itself")      # the tag of the Mistake that it must get
def returns_the_mask(observation): ...
"""

RIGHT, WRONG = [], []


def right(name):
    def keep(answer):
        RIGHT.append((name, answer))
        return answer

    return keep


def wrong(name, tag):
    def keep(answer):
        WRONG.append((name, tag, answer))
        return answer

    return keep
