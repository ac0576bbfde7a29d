"""A scripted controller for CartPole, which forgets the cart and so drives it off the track."""


def lean(observation):
    """Pushes the cart under the pole."""
    return int(observation[3] > 0)
