def php(lab):
    """To come"""
