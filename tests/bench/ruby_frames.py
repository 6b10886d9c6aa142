def ruby(lab):
    """To come"""
