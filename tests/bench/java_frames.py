def java(lab):
    """To come"""
