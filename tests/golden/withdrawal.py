"""Earlier releases kept limits beside a doubt. Loading withdraws them."""


def as_loaded(recorded):
    """What a recorded certificate must say today: the same, unless its rows looked serially dependent."""
    if not recorded.get("serially_dependent") or recorded.get("ordered"):
        return recorded
    count = len(recorded["lower"])
    nothing = {"lower": [0.0] * count, "upper": [None] * count, "sin_angles": [1.0] * count}
    nothing |= {"n": 0, "vacuous": True, "may_not_hold": True}
    unknown = ("explained_lower", "explained_upper", "n_needed")
    return recorded | nothing | dict.fromkeys(recorded.keys() & unknown)
