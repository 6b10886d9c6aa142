"""A setting is a number in a file of the directory $SETTINGS. It is 0 while there is no such file."""

import os


def setting(name):
    try:
        with open(f"{os.environ['SETTINGS']}/{name}") as file:
            return float(file.read())
    except FileNotFoundError:
        return 0
