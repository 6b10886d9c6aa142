def node(lab):
    """To come"""
