"""Code that runs in the frameworks' own Pythons, where only NumPy and one framework exist.

Nothing here imports the rest of porter. ``launch.py`` loads this folder as a package of its own.
"""
