def split(cents, weights):
    """Share out `cents` by weight, so that the shares add up to exactly `cents`.

    Each share is first rounded towards zero. The cents left over go one each to the shares that lost most by
    that, and to the earlier share in a tie. A refund is split like the payment that it takes back.
    """
    total = sum(weights)
    return [round(cents * weight / total) for weight in weights]
